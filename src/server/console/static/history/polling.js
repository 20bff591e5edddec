// A new visit is no change to the site, so pages that show visits must ask for them.

import { pause, repeat } from "../pacing.js";
import { notice } from "../widgets.js";

const POLL_MS = 2500;

/**
 * Runs `refresh` now and then, after a first pause. It gives the notice in which a failure is shown.
 * @param {AbortSignal} signal
 * @param {(signal: AbortSignal) => Promise<unknown>} refresh
 */
export function pollVisits(signal, refresh, pauseMs = POLL_MS) {
  const problem = notice("warn unless-outage");
  const poll = async (/** @type {AbortSignal} */ signal) => {
    await refresh(signal);
    return pauseMs;
  };
  const report = (/** @type {string} */ cause) =>
    problem.show(cause && `New visits may be missing. ${cause}`);
  pause(pauseMs).then(() => repeat(signal, poll, report));
  return problem.element;
}
