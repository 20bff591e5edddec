// Live: each camera's picture, faces and health.

import { call } from "../api.js";
import { cameraState } from "../camera-state.js";
import { el, keyedList, setText } from "../dom.js";
import { count } from "../format.js";
import { eventFeed } from "../live/feed.js";
import { firstSteps } from "../live/first-steps.js";
import { cameraTile } from "../live/tile.js";
import { repeat } from "../pacing.js";
import { heading, notice } from "../widgets.js";

const PREVIEW_MS = 100;
const IDLE_MS = 1000;
/** With no answer for this long, the pictures are taken down: a frozen one would pass for the present. */
const FROZEN_MS = 4000;

/** @param {View} view */
export async function livePage(view) {
  const { gallery, signal } = view;
  const [summary, grid, problem, steps] = [el("span"), el("div", "cameras"), notice(), firstSteps(view)];
  /** @type {WeakMap<Element, ReturnType<typeof cameraTile>>} */
  const tiles = new WeakMap();
  const shownTiles = () => [...grid.children].flatMap((element) => tiles.get(element) ?? []);
  const arrange = keyedList(
    grid,
    (/** @type {Camera} */ { id }) => id,
    ({ id }) => {
      const tile = cameraTile(id, view);
      tiles.set(tile.element, tile);
      return tile;
    },
  );
  let frozenTimer = 0;

  function takeDown() {
    shownTiles().forEach((tile) => tile.takeDown());
    setText(summary, "The state of the cameras is not known");
  }

  /** @param {AbortSignal} signal */
  async function refresh(signal) {
    const previews = shownTiles().flatMap((tile) => (tile.isOnScreen() ? tile.id : []));
    const { cameras } = await call("EventsService/ListCameras", { gallery, previews }, { signal });
    arrange(cameras);
    clearTimeout(frozenTimer);
    frozenTimer = window.setTimeout(takeDown, FROZEN_MS);
    await Promise.all(shownTiles().map((tile, place) => tile.show(cameras[place])));
    const live = cameras.filter((camera) => !cameraState(camera).reason).length;
    const share = live === cameras.length ? "" : `${live} of `;
    setText(summary, cameras.length ? `${share}${count(cameras.length, "camera")} live` : "No cameras yet");
    steps.show(cameras.length);
    return live ? PREVIEW_MS : IDLE_MS;
  }

  await refresh(signal);
  repeat(signal, refresh, (reason) => {
    problem.show(reason);
    if (reason) takeDown();
  });
  problem.element.classList.add("unless-outage");
  const columns = el("div", "live", el("div", "stack", steps.element, grid), eventFeed(view));
  return [heading("Live", summary), problem.element, columns];
}
