// One camera on the Live page.

import { href } from "../address.js";
import { decodeBase64 } from "../api.js";
import { LIVENESS_RULES, UNHEARD, cameraState } from "../cameras/state.js";
import { el, named, setText } from "../dom.js";
import { number } from "../format.js";
import { icon } from "../icons.js";
import { screen } from "../screen.js";
import { button } from "../widgets.js";

const FIGURES = ["Frame rate", "Latency", "Dropped", "Liveness"];
const NO_FIGURE = "–";

/**
 * @param {string} id
 * @param {View} view
 */
export function cameraTile(id, { canManage }) {
  const canvas = el("canvas", { role: "img", ariaLabel: `The picture from ${id}` });
  const display = screen(canvas);
  const [state, reason] = [el("span"), el("p")];
  const mend = el("a", "button small");
  const blank = display.element.appendChild(el("div", "blank", icon("camera"), reason, mend));
  const values = FIGURES.map(() => el("dd"));
  const visits = el("a", { className: "button bare", href: href("history", { camera: id }) }, icon("clock"));
  visits.ariaLabel = visits.title = "Who came here";
  const enlarge = button("Enlarge", toggleSize, { kind: "bare enlarge", symbol: "enlarge" });
  enlarge.ariaPressed = "false";
  const element = el(
    "article",
    "camera card",
    el("header", "", el("h2", "", named(id)), state, visits, enlarge),
    display.element,
    display.legend,
    el("dl", "", ...FIGURES.map((term, index) => el("div", "", el("dt", "muted", term), values[index]))),
  );
  /** The picture on the canvas, in base64. */
  let shown = "";

  function toggleSize() {
    enlarge.ariaPressed = String(element.classList.toggle("large"));
    element.scrollIntoView({ block: "nearest" });
  }

  function isOnScreen() {
    const { top, bottom } = element.getBoundingClientRect();
    return element.isConnected && bottom > 0 && top < innerHeight;
  }

  /**
   * @param {import("../cameras/state.js").CameraState} health
   * @param {string[]} figures
   */
  function describe({ tone, label }, figures) {
    state.className = `badge ${tone}`;
    setText(state, label);
    values.forEach((value, index) => setText(value, figures[index] ?? NO_FIGURE));
  }

  /** @param {string} why Stands in the picture's place. */
  function cover(why) {
    setText(reason, why);
    blank.hidden = false;
    if (!shown) return;
    shown = "";
    canvas.getContext("bitmaprenderer")?.transferFromImageBitmap(null);
    display.mark({ width: canvas.width, height: canvas.height, faces: [] });
  }

  /** @param {Camera} camera */
  async function show(camera) {
    const [health, { preview }] = [cameraState(camera), camera];
    const pace = [`${camera.frameRate.toFixed(1)} fps`, `${(camera.latencySeconds * 1000).toFixed(1)} ms`];
    // The faces that it counts have dashed boxes.
    const unsure = preview?.faces.filter(({ liveness }) => liveness === "LIVENESS_UNSURE").length;
    const rule = LIVENESS_RULES[camera.liveness] + (unsure ? `, ${unsure} unsure` : "");
    const rest = [number(camera.framesDropped), rule];
    describe(health, [...(health.reason ? [NO_FIGURE, NO_FIGURE] : pace), ...rest]);
    mend.hidden = !(canManage && camera.managed && health.reason);
    // Resume is in the list of cameras.
    const isPaused = camera.state === "CAMERA_STATE_PAUSED";
    mend.href = href("cameras", { id: isPaused ? "" : id });
    setText(mend, isPaused ? "Go to Cameras" : "Open its settings");
    if (health.reason) return cover(health.reason);
    if (!preview) return cover(`Waiting for a picture${camera.replica ? ` from ${camera.replica}` : ""}…`);
    if (preview.jpeg !== shown) await draw(canvas, (shown = preview.jpeg));
    display.mark(preview);
    blank.hidden = true;
  }

  function takeDown() {
    describe(UNHEARD, []);
    mend.hidden = true;
    cover(UNHEARD.reason);
  }
  return { id, element, isOnScreen, show, takeDown };
}

/**
 * @param {HTMLCanvasElement} canvas
 * @param {string} jpeg In base64.
 */
async function draw(canvas, jpeg) {
  const bitmap = await createImageBitmap(new Blob([decodeBase64(jpeg)]));
  Object.assign(canvas, { width: bitmap.width, height: bitmap.height });
  canvas.getContext("bitmaprenderer")?.transferFromImageBitmap(bitmap);
}
