// Adding a camera, or changing one: its settings beside its picture.

import { go, href } from "../address.js";
import { ApiError, Code, call, explain } from "../api.js";
import { UNHEARD, cameraState } from "./state.js";
import { el, named, setText } from "../dom.js";
import { icon } from "../icons.js";
import { change } from "../retries.js";
import { button, form, heading, notice, section, toast } from "../widgets.js";
import { cameraPicture } from "./picture.js";
import { askRemoval } from "./removal.js";
import { settingsForm } from "./settings-form.js";
import { watchCameras } from "./watch.js";
import { zoneEditor } from "./zones.js";

/** How often to ask for the state while a first picture is awaited, and afterwards. */
const [PREVIEW_MS, POLL_MS] = [300, 1000];

/** @param {View} view */
export async function cameraEditor(view) {
  const { signal } = view;
  const id = view.params.get("id") ?? "";
  const stored = id ? await findCamera(id, signal) : undefined;
  const picture = cameraPicture();
  const zones = zoneEditor(picture.frame);
  const settings = settingsForm(view, stored, zones, picture.turnTo);
  const [problem, conflict] = [notice(), notice("warn")];

  async function test() {
    if (!settings.checkSource()) return;
    await picture.test({ id, settings: settings.changes() }, settings.rotation(), signal);
  }

  async function save() {
    problem.show("");
    const request = { id: id || settings.name(), settings: settings.changes() };
    try {
      await change(id ? "CameraService/UpdateCamera" : "CameraService/AddCamera", request);
    } catch (error) {
      return problem.show(explain(error));
    }
    toast("good", id ? "The camera was saved." : "The camera was added.");
    if (!signal.aborted) go(href("cameras", { gallery: settings.gallery() }), { replace: true });
  }

  view.guard(() => (settings.isEdited() ? "The camera's settings are not saved." : ""));
  const status = stored && (await followState(view, stored, picture));
  if (stored) {
    view.follow(async (signal) => {
      const overruled = settings.rebase(await findCamera(id, signal));
      if (!overruled.length) return;
      conflict.show(
        `Someone else has just changed these too: ${overruled.join(", ")}. Saving keeps your version.`,
      );
    });
  }

  const tester = button("Test", test, { symbol: "refresh" });
  const advice = "Test takes one picture with the settings as they are here, and stores nothing.";
  const cancel = el("a", { className: "button", href: href("cameras") }, "Cancel");
  const saver = el("button", "button primary", id ? "Save" : "Add camera");
  const editor = form(
    "camera-editor",
    save,
    settings.connection,
    section("Picture and zones", advice, [tester], ...picture.elements, settings.turning, zones.element),
    el("div", "stack", settings.recognition, settings.advanced),
    el("footer", "stack", conflict.element, problem.element, el("div", "actions", saver, cancel)),
  );
  const toList = () => go(href("cameras"), { replace: true });
  const remover =
    stored && button("Remove", () => askRemoval(id, toList), { kind: "risky", symbol: "trash" });
  return [
    el("a", { className: "back", href: href("cameras") }, icon("back"), "Cameras"),
    heading(
      id ? named(id) : "Add a camera",
      status?.state ?? "The daemon connects to it, and keeps it running",
      remover,
    ),
    status?.reason,
    editor,
  ];
}

/**
 * @param {string} id
 * @param {AbortSignal} signal
 */
async function findCamera(id, signal) {
  const { cameras } = await call("CameraService/ListManagedCameras", {}, { signal });
  const found = cameras.find((camera) => camera.id === id);
  if (!found) throw new ApiError({ code: Code.NOT_FOUND, message: "there is no such camera" });
  return found;
}

/**
 * Shows a stored camera's state, and takes its first picture from its stream. A test would sign in to the camera
 * once more, and cameras lock a host out after a few wrong passwords.
 * @param {View} view
 * @param {ManagedCamera} stored
 * @param {ReturnType<typeof cameraPicture>} picture
 */
async function followState(view, { id, settings }, picture) {
  const [state, reason] = [el("span"), notice()];
  reason.element.classList.add("unless-outage");
  /** @param {import("./state.js").CameraState} health */
  const showHealth = (health) => {
    state.className = `badge ${health.tone}`;
    setText(state, health.label);
    reason.show(health.tone === "plain" ? "" : health.reason);
  };
  await watchCameras(
    { ...view, gallery: "" },
    {
      previews: () => (picture.isEmpty() ? [id] : []),
      async show(cameras) {
        const camera = cameras.find((camera) => camera.managed && camera.id === id);
        if (camera) showHealth(cameraState(camera));
        if (camera?.preview && picture.isEmpty()) await picture.show(camera.preview, settings.rotation ?? 0);
        return camera?.connected && picture.isEmpty() ? PREVIEW_MS : POLL_MS;
      },
      takeDown: () => showHealth(UNHEARD),
    },
  );
  return { state, reason: reason.element };
}
