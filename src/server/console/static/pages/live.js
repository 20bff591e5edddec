// Live: each camera's picture, faces and health.

import { cameraState } from "../cameras/state.js";
import { watchCameras } from "../cameras/watch.js";
import { el, keyedList, setText } from "../dom.js";
import { count } from "../format.js";
import { eventFeed } from "../live/feed.js";
import { firstSteps } from "../live/first-steps.js";
import { cameraTile } from "../live/tile.js";
import { heading } from "../widgets.js";

const PREVIEW_MS = 100;
const IDLE_MS = 1000;

/** @param {View} view */
export async function livePage(view) {
  const [summary, grid, steps] = [el("span"), el("div", "cameras"), firstSteps(view)];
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

  const problem = await watchCameras(view, {
    previews: () => shownTiles().flatMap((tile) => (tile.isOnScreen() ? tile.id : [])),
    async show(cameras) {
      arrange(cameras);
      const byId = new Map(shownTiles().map((tile) => [tile.id, tile]));
      await Promise.all(cameras.map((camera) => byId.get(camera.id)?.show(camera)));
      const live = cameras.filter((camera) => !cameraState(camera).reason).length;
      const share = live === cameras.length ? "" : `${live} of `;
      setText(summary, cameras.length ? `${share}${count(cameras.length, "camera")} live` : "No cameras yet");
      steps.show(cameras.length);
      return live ? PREVIEW_MS : IDLE_MS;
    },
    takeDown() {
      shownTiles().forEach((tile) => tile.takeDown());
      setText(summary, "The state of the cameras is not known");
    },
  });
  const columns = el("div", "live", el("div", "stack", steps.element, grid), eventFeed(view));
  return [heading("Live", summary), problem, columns];
}
