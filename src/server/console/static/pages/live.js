// Live: each camera's picture, faces and health.

import { call } from "../api.js";
import { el, fill, named } from "../dom.js";
import { screen } from "../faces.js";
import { eventFeed } from "../feed.js";
import { count, duration, number } from "../format.js";
import { icon } from "../icons.js";
import { repeat } from "../pacing.js";
import { badge, button, command, empty, heading, notice } from "../widgets.js";

const PREVIEW_MS = 100;
const IDLE_MS = 1000;
/** A camera that has sent nothing for this long is shown as stalled. */
const STALLED_SECONDS = 5;
/** @type {Record<LivenessRule, string>} */
const RULES = { LIVENESS_RULE_OFF: "Off", LIVENESS_RULE_REJECT: "Reject", LIVENESS_RULE_REQUIRE: "Require" };

/** @param {View} view */
export async function livePage(view) {
  const { gallery, signal } = view;
  const [summary, grid, problem] = [el("span"), el("div", "cameras"), notice()];
  const advice = "Start a stream and it will appear here. For this computer's webcam, run:";
  const none = empty("camera", "No camera is connected", advice, command("rlrc stream 0 --camera webcam"));
  /** @type {Map<string, ReturnType<typeof cameraTile>>} */
  const tiles = new Map();
  /** @type {Set<Element>} */
  const inView = new Set();
  const observer = new IntersectionObserver((entries) => {
    entries.forEach(({ target, isIntersecting }) => inView[isIntersecting ? "add" : "delete"](target));
  });
  signal.addEventListener("abort", () => observer.disconnect());

  /** @param {Camera[]} cameras In order of id. */
  function arrange(cameras) {
    const ids = new Set(cameras.map(({ id }) => id));
    for (const [id, { element }] of tiles) {
      if (ids.has(id)) continue;
      observer.unobserve(element);
      inView.delete(element);
      element.remove();
      tiles.delete(id);
    }
    return cameras.map((camera, place) => {
      const known = tiles.get(camera.id);
      if (known) return inView.has(known.element) && known.show(camera);
      const tile = cameraTile(camera.id);
      tiles.set(camera.id, tile);
      observer.observe(grid.insertBefore(tile.element, grid.children[place] ?? null));
      return tile.show(camera);
    });
  }

  /** @param {AbortSignal} signal */
  async function refresh(signal) {
    const previews = [...tiles].filter(([, tile]) => inView.has(tile.element)).map(([id]) => id);
    const { cameras } = await call("EventsService/ListCameras", { gallery, previews }, { signal });
    await Promise.all(arrange(cameras));
    const connected = cameras.filter((camera) => camera.connected).length;
    summary.textContent = `${count(connected, "camera")} connected`;
    none.hidden = cameras.length > 0;
    return connected ? PREVIEW_MS : IDLE_MS;
  }

  await refresh(signal);
  repeat(signal, refresh, (reason) => {
    problem.show(reason);
    grid.classList.toggle("stale", Boolean(reason));
  });
  const columns = el("div", "live", el("div", "", none, grid), eventFeed(view));
  return [heading("Live", summary), problem.element, columns];
}

/** @param {string} id */
function cameraTile(id) {
  const canvas = el("canvas", { role: "img", ariaLabel: `The picture from ${id}` });
  const display = screen(canvas);
  const [state, reason] = [el("span"), el("span")];
  const blank = display.element.appendChild(el("p", "blank", icon("camera"), reason));
  const figures = ["Frame rate", "Latency", "Dropped", "Liveness"].map((term) => ({ term, value: el("dd") }));
  const enlarge = button("Enlarge", toggleSize, { kind: "bare", symbol: "enlarge" });
  enlarge.ariaPressed = "false";
  const element = el(
    "article",
    "camera card",
    el("header", "", el("h2", { className: "clip", title: id }, named(id)), state, enlarge),
    display.element,
    el("dl", "", ...figures.map(({ term, value }) => el("div", "", el("dt", "muted", term), value))),
  );
  let shown = "";

  function toggleSize() {
    enlarge.ariaPressed = String(element.classList.toggle("large"));
    element.scrollIntoView({ block: "nearest" });
  }

  /** @param {Camera} camera */
  async function show(camera) {
    const { connected, frameRate, latencySeconds, framesDropped, lastFrameAgeSeconds, preview } = camera;
    const stalled = lastFrameAgeSeconds > STALLED_SECONDS;
    const health = stalled ? badge("warn", "Stalled") : badge("good", "Live");
    fill(state, connected ? health : badge("bad", "Offline"));
    const [rate, latency, dropped, rule] = figures.map(({ value }) => value);
    rate.textContent = connected ? `${frameRate.toFixed(1)} fps` : "–";
    latency.textContent = connected ? `${(latencySeconds * 1000).toFixed(1)} ms` : "–";
    dropped.textContent = number(framesDropped);
    rule.textContent = RULES[camera.liveness];

    const silence = `No frame for ${duration(lastFrameAgeSeconds)}`;
    reason.textContent = stalled || !connected ? silence : "Waiting for a picture…";
    if (preview && preview.jpeg !== shown) {
      await draw(canvas, (shown = preview.jpeg));
      display.mark(preview);
    }
    blank.hidden = Boolean(preview) && !stalled;
  }
  return { element, show };
}

/**
 * @param {HTMLCanvasElement} canvas
 * @param {string} jpeg In base64.
 */
async function draw(canvas, jpeg) {
  const text = atob(jpeg);
  const bytes = new Uint8Array(text.length).map((_, index) => text.charCodeAt(index));
  const bitmap = await createImageBitmap(new Blob([bytes]));
  Object.assign(canvas, { width: bitmap.width, height: bitmap.height });
  canvas.getContext("bitmaprenderer")?.transferFromImageBitmap(bitmap);
}
