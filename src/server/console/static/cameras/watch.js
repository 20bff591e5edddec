// Following the state of a gallery's cameras.

import { call } from "../api.js";
import { repeat } from "../pacing.js";
import { notice } from "../widgets.js";

/** After this long with no answer, what a page shows is taken down: frozen, it would pass for the present. */
const FROZEN_MS = 4000;

/**
 * Shows the cameras once, and then again and again until the page is left.
 * @param {View} view
 * @param {object} page
 * @param {() => string[]} [page.previews] The ids of the cameras whose pictures it wants.
 * @param {(cameras: Camera[]) => number | Promise<number>} page.show Returns the milliseconds until next time.
 * @param {() => void} page.takeDown Called when the daemon has stopped answering.
 * @returns The line that tells of a failure, for the page to place.
 */
export async function watchCameras({ gallery, signal }, { previews = () => [], show, takeDown }) {
  const problem = notice();
  problem.element.classList.add("unless-outage");
  let frozenTimer = 0;

  /** @param {AbortSignal} signal */
  async function refresh(signal) {
    const { cameras } = await call(
      "EventsService/ListCameras",
      { gallery, previews: previews() },
      { signal },
    );
    clearTimeout(frozenTimer);
    frozenTimer = window.setTimeout(takeDown, FROZEN_MS);
    return show(cameras);
  }

  await refresh(signal);
  repeat(signal, refresh, (reason) => {
    problem.show(reason);
    if (reason) takeDown();
  });
  return problem.element;
}
