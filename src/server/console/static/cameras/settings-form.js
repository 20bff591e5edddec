// The fields of a camera's settings. Only those that the operator changed are sent, so that two admins who
// change different ones do not undo each other's work.

import { el } from "../dom.js";
import { field, section, select } from "../widgets.js";

/**
 * @typedef {object} Setting
 * @property {keyof CameraSettings} key
 * @property {string} label
 * @property {() => unknown} read The value in the form.
 * @property {(stored: CameraSettings) => void} write Puts the stored value in the form.
 */

/** @type {[string, string][]} */
const ROTATIONS = [
  ["0", "Not turned"],
  ["90", "A quarter turn clockwise"],
  ["180", "Upside down"],
  ["270", "A quarter turn anticlockwise"],
];
/** @type {[string, string][]} */
const TRANSPORTS = [
  ["auto", "Automatic"],
  ["tcp", "TCP"],
  ["udp", "UDP"],
];
/** @type {[LivenessRule, label: string, meaning: string][]} The first is the default. */
const RULES = [
  ["LIVENESS_RULE_REJECT", "Reject", "A face that looks like a printed photo gets no name."],
  [
    "LIVENESS_RULE_REQUIRE",
    "Require",
    "Only a face that looks real gets a name. A grey picture names nobody.",
  ],
  ["LIVENESS_RULE_OFF", "Off", "Nothing is checked, so a photo held up to the camera is named."],
];

/**
 * @param {View} view
 * @param {ManagedCamera | undefined} stored Missing for a new camera.
 * @param {ReturnType<typeof import("./zones.js").zoneEditor>} zones
 * @param {(rotation: number) => void} turnPicture
 */
export function settingsForm(view, stored, zones, turnPicture) {
  /** @type {Setting[]} */
  const settings = [];

  /**
   * A field for one setting. An empty number is zero, which the daemon takes for its default.
   * @param {keyof CameraSettings} key
   * @param {string} label
   * @param {HTMLInputElement | HTMLSelectElement | HTMLTextAreaElement} control
   * @param {{hint?: string, usual?: string}} [options] `usual` stands in for a setting that is not stored.
   */
  function bind(key, label, control, { hint, usual = "" } = {}) {
    const isNumber = control.type === "number" || key === "rotation";
    const read = () =>
      isNumber ? Number(control.value) : key === "password" ? control.value : control.value.trim();
    settings.push({ key, label, read, write: (stored) => (control.value = String(stored[key] || usual)) });
    return field(label, control, hint);
  }

  const name = text({ required: true, dir: "auto", placeholder: "Front door" });
  const source = text({ required: !stored, placeholder: stored?.address ?? "rtsp://192.168.1.20/stream1" });
  const kept = stored ? "Unchanged" : "";
  const sourceHint = stored
    ? "The rest of it is secret, and is not shown. Leave this empty to keep it."
    : "An RTSP, RTMP or HTTP stream, a snapshot URL, or a device such as /dev/video0.";
  const password = text({ type: "password", autocomplete: "new-password", placeholder: kept });
  const connection = section(
    "Connection",
    "",
    [],
    !stored && field("Name", name, "Events and the history show it. It cannot be changed later."),
    bind("source", "Address", source, { hint: sourceHint }),
    el(
      "div",
      "fields",
      bind("user", "User", text({ placeholder: kept })),
      bind("password", "Password", password),
    ),
  );

  const gallery = select(view.galleries.map(({ name }) => [name, name]));
  const smallest = el("input", { type: "number", min: "0", max: "10000", placeholder: "Automatic" });
  const liveness = livenessChoice();
  settings.push(liveness.setting);
  const recognition = section(
    "Recognition",
    "",
    [],
    el(
      "div",
      "fields",
      bind("gallery", "Gallery", gallery, { usual: "default" }),
      bind("minFace", "Smallest face, in pixels", smallest),
    ),
    liveness.element,
  );

  const rotation = select(ROTATIONS);
  const turning = bind("rotation", "Rotation", rotation, { usual: "0" });
  let shownRotation = 0;
  const showRotation = () => turnPicture((shownRotation = Number(rotation.value)));
  rotation.onchange = () => {
    zones.turn(Number(rotation.value) - shownRotation);
    showRotation();
  };
  settings.push(...zones.settings);

  const rate = el("input", { type: "number", min: "0", step: "any", placeholder: "Automatic" });
  const rarer = [
    bind("rtspTransport", "RTSP transport", select(TRANSPORTS), { usual: "auto" }),
    bind("snapshotRate", "Snapshots a second", rate),
    bind("videoSize", "A device's picture size", text(), { hint: "Such as 1280x720." }),
    bind("pixelAspect", "Pixel shape", text(), {
      hint: "Width to height, such as 2:1, if faces look squeezed.",
    }),
  ];
  const advanced = el(
    "details",
    "card",
    el("summary", "", "Advanced"),
    el(
      "div",
      "stack",
      el("div", "fields", ...rarer),
      bind("pinCertificate", "Certificate fingerprint", text(), {
        hint: "Accept only this SHA-256. A failed test gives it.",
      }),
      bind("trustCertificate", "Certificate to trust", el("textarea", { rows: 3 }), { hint: "As PEM text." }),
      bind("host", "Replica", text(), { hint: "The host name of the only machine that may run the camera." }),
    ),
  );
  // A browser cannot point at a bad value that is folded away.
  advanced.addEventListener("invalid", () => (advanced.open = true), { capture: true });

  const textOf = (/** @type {Setting} */ setting) => JSON.stringify(setting.read());
  let known = stored?.settings ?? { gallery: view.gallery };
  settings.forEach((setting) => setting.write(known));
  showRotation();
  /** Each setting's value before the operator touched it. */
  const untouched = new Map(settings.map((setting) => [setting, textOf(setting)]));
  const edited = () => settings.filter((setting) => textOf(setting) !== untouched.get(setting));

  /**
   * Takes in the settings as they are stored now, except where the operator has changed one.
   * @param {ManagedCamera} camera
   * @returns The labels of the settings that both have changed.
   */
  function rebase(camera) {
    const differs = (/** @type {Setting} */ { key }) =>
      JSON.stringify(camera.settings[key]) !== JSON.stringify(known[key]);
    const [theirs, ours] = [settings.filter(differs), edited()];
    for (const setting of theirs.filter((setting) => !ours.includes(setting))) {
      setting.write(camera.settings);
      untouched.set(setting, textOf(setting));
    }
    known = camera.settings;
    source.placeholder = camera.address;
    showRotation();
    return theirs.flatMap((setting) => (ours.includes(setting) ? setting.label.toLowerCase() : []));
  }

  /** @returns {CameraSettings} */
  function changes() {
    const changed = Object.fromEntries(edited().map(({ key, read }) => [key, read()]));
    return stored ? changed : { gallery: gallery.value, ...changed };
  }

  return {
    connection,
    recognition,
    turning,
    advanced,
    changes,
    rebase,
    name: () => name.value,
    gallery: () => gallery.value,
    rotation: () => Number(rotation.value),
    checkSource: () => source.reportValidity(),
    isEdited: () => Boolean(name.value) || edited().length > 0,
  };
}

/** @param {Partial<HTMLInputElement>} [properties] */
function text(properties) {
  return el("input", { autocomplete: "off", autocapitalize: "off", spellcheck: false, ...properties });
}

function livenessChoice() {
  const radios = RULES.map(([value]) => el("input", { type: "radio", name: "liveness", value }));
  const options = RULES.map(([, label, meaning], index) =>
    el(
      "label",
      "choice",
      radios[index],
      el("span", "", el("strong", "", label), el("span", "hint", meaning)),
    ),
  );
  /** @type {Setting} */
  const setting = {
    key: "liveness",
    label: "Liveness rule",
    read: () => radios.find((radio) => radio.checked)?.value,
    write: ({ liveness }) => ((radios.find(({ value }) => value === liveness) ?? radios[0]).checked = true),
  };
  return { element: el("fieldset", "choices", el("legend", "", setting.label), ...options), setting };
}
