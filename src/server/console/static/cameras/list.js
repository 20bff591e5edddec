// The gallery's cameras, each with its state and the reason when it fails.

import { href } from "../address.js";
import { call } from "../api.js";
import { LIVENESS_RULES, UNHEARD, cameraState } from "./state.js";
import { el, keyedList, named, setText } from "../dom.js";
import { count } from "../format.js";
import { icon } from "../icons.js";
import { button, empty, heading } from "../widgets.js";
import { askRemoval } from "./removal.js";
import { watchCameras } from "./watch.js";

const POLL_MS = 1000;

/** @param {View} view */
export async function cameraList(view) {
  const { canManage, gallery, signal } = view;
  const [summary, list] = [el("span"), el("ul", "rows card camera-list")];
  const adder = () =>
    el(
      "a",
      { className: "button primary", href: href("cameras", { add: "1" }) },
      icon("add"),
      "Add a camera",
    );
  const advice = canManage
    ? "Add a network camera by its address, or a webcam on the daemon's machine."
    : "An admin of the whole site can add one.";
  const none = empty("camera", "No cameras yet", advice, canManage && adder());
  const topAdder = adder();
  /** @type {ManagedCamera[]} */
  let stored = [];
  /** @type {Camera[]} */
  let running = [];
  let isHeard = true;
  const arrange = keyedList(
    list,
    (/** @type {Listed} */ { camera }) => `${camera.managed} ${camera.id}`,
    (listed) => cameraRow(listed, canManage, loadStored),
  );

  function show() {
    const find = (/** @type {Camera} */ camera) =>
      stored.find(({ id }) => camera.managed && id === camera.id);
    arrange(running.map((camera) => ({ camera, stored: find(camera), isHeard })));
    const elsewhere = stored.filter(({ settings }) => (settings.gallery || "default") !== gallery).length;
    const others = elsewhere ? `, and ${elsewhere} in other galleries` : "";
    setText(summary, count(running.length, "camera") + others);
    none.hidden = running.length > 0;
    list.hidden = !none.hidden;
    topAdder.hidden = !canManage || list.hidden;
  }

  async function loadStored() {
    if (canManage) stored = (await call("CameraService/ListManagedCameras", {}, { signal })).cameras;
    show();
  }

  await loadStored();
  view.follow(loadStored);
  const problem = await watchCameras(view, {
    show(cameras) {
      [running, isHeard] = [cameras, true];
      show();
      return POLL_MS;
    },
    takeDown() {
      isHeard = false;
      show();
    },
  });
  return [heading("Cameras", summary, topAdder), problem, none, list];
}

/**
 * @typedef {object} Listed
 * @property {Camera} camera
 * @property {ManagedCamera | undefined} stored Its settings, if the daemon runs it and the token may see them.
 * @property {boolean} isHeard Whether the daemon still answers.
 */

/**
 * @param {Listed} first
 * @param {boolean} canManage
 * @param {() => Promise<void>} reload
 */
function cameraRow(first, canManage, reload) {
  const { id, managed } = first.camera;
  const [state, facts, reason] = [el("span"), el("p", "hint"), el("p")];
  const mark = el("span", "", icon("camera"));
  /** @param {boolean} paused */
  const setPaused = async (paused) => {
    await call("CameraService/UpdateCamera", { id, settings: { paused } });
    await reload();
  };
  const pauser = button("Pause", () => setPaused(true), { kind: "small", symbol: "pause" });
  const resumer = button("Resume", () => setPaused(false), { kind: "small", symbol: "play" });
  const editor = el(
    "a",
    { className: "button small", href: href("cameras", { id }) },
    icon("pencil"),
    "Edit",
  );
  const remover = button("Remove", () => askRemoval(id, reload), { kind: "bare", symbol: "trash" });
  const actions = canManage && managed && el("div", "actions", pauser, resumer, editor, remover);
  const words = el("div", "", el("header", "", el("h2", "", named(id)), state), facts, reason);

  /** @param {Listed} listed */
  function update({ camera, stored, isHeard }) {
    const health = isHeard ? cameraState(camera) : UNHEARD;
    [state.className, mark.className] = [`badge ${health.tone}`, `token ${health.tone}`];
    setText(state, health.label);
    reason.className = `reason ${health.tone}`;
    setText(reason, health.tone === "plain" ? "" : health.reason);
    const origin = managed ? stored?.address : "Sent by a client, which holds its settings";
    const rule = camera.connected && `Liveness: ${LIVENESS_RULES[camera.liveness].toLowerCase()}`;
    const rate = !health.reason && `${camera.frameRate.toFixed(1)} fps`;
    setText(facts, [origin, rule, rate].filter(Boolean).join(" · "));
    pauser.hidden = Boolean(stored?.settings.paused);
    resumer.hidden = !pauser.hidden;
  }
  update(first);
  return { element: el("li", "", mark, words, actions), update };
}
