// The one state of the tab's connection. A heartbeat asks the daemon for its galleries every two seconds,
// and so learns of an outage, of the end of the session, and of changes made anywhere.
//
// No page keeps a stream open: a browser allows all its tabs only six connections to one HTTP/1 server.

import { ApiError, Code, call, callEvents, explainAny, foreignAnswer, hasCode, isAbort } from "./api.js";
import { pause } from "./pacing.js";
import { forgetSession } from "./session.js";

/** Together, these bound how long an outage goes unnoticed. */
const [HEARTBEAT_MS, HEARTBEAT_DEADLINE_MS] = [2000, 5000];

/** Fires "answered" or "lost" after each heartbeat. */
export const connectionEvents = new EventTarget();

export const connection = {
  /** Why the last heartbeat failed, or "". */
  problem: "",
  /** When one was last answered. */
  lastHeard: new Date(),
  /** @type {GalleryList | undefined} That answer. */
  site: undefined,
  /** Rises whenever what a page shows may have gone out of date. */
  revision: 0,
};

// An unanswered change may have been made, and an unanswered read has left a gap on the page.
callEvents.addEventListener("unanswered", () => (connection.revision += 1));

/**
 * One heartbeat.
 * @param {AbortSignal} signal
 */
export async function readSite(signal) {
  try {
    const options = { signal, deadlineMs: HEARTBEAT_DEADLINE_MS };
    const site = await call("GalleryService/ListGalleries", {}, options);
    if (!Array.isArray(site.galleries)) throw foreignAnswer();
    if (site.version !== connection.site?.version) connection.revision += 1;
    Object.assign(connection, { site, problem: "", lastHeard: new Date() });
    connectionEvents.dispatchEvent(new Event("answered"));
    return site;
  } catch (error) {
    // A token is denied this call only when the gallery that it was limited to is gone.
    if (hasCode(error, Code.PERMISSION_DENIED)) forgetSession(error.message);
    else if (!isAbort(error)) {
      connection.problem = explainAny(error);
      connectionEvents.dispatchEvent(new Event("lost"));
    }
    throw error;
  }
}

/** @param {AbortSignal} signal Aborts at the end of the session. */
export async function keepHeartbeat(signal) {
  Object.assign(connection, { site: undefined, problem: "", lastHeard: new Date() });
  while (!signal.aborted) {
    await pause(HEARTBEAT_MS);
    // A failure is in `connection`.
    await readSite(signal).catch(() => {});
  }
}

/**
 * Waits for the next heartbeat that is answered.
 * @param {AbortSignal} signal
 * @returns {Promise<void>}
 */
export function whenOnline(signal) {
  return new Promise((resolve, reject) => {
    signal.throwIfAborted();
    const settled = new AbortController();
    const until = { signal: settled.signal };
    connectionEvents.addEventListener("answered", () => resolve(settled.abort()), until);
    signal.addEventListener("abort", () => (settled.abort(), reject(signal.reason)), until);
  });
}

/**
 * Runs `load` whenever the revision has risen, and again after each heartbeat until it succeeds.
 * @param {{signal: AbortSignal, revision: number}} page With the revision that it was built at.
 * @param {(signal: AbortSignal) => unknown} load
 * @param {(error: unknown) => void} report Told of each failure, and given null after each success.
 */
export async function followChanges({ signal, revision }, load, report) {
  for (let shown = revision; ;) {
    await whenOnline(signal);
    const wanted = connection.revision;
    if (wanted === shown) continue;
    try {
      await load(signal);
      shown = wanted;
      report(null);
    } catch (error) {
      if (!isAbort(error)) report(error);
    }
  }
}

/**
 * Ends a session that the tab no longer uses. Through an outage it keeps trying, for as long as the tab is open.
 * @param {string} secret
 */
export async function endSession(secret) {
  try {
    await call("AccessService/DeleteSession", {}, { secret, deadlineMs: HEARTBEAT_DEADLINE_MS });
  } catch (error) {
    if (error instanceof ApiError && error.unanswered) setTimeout(endSession, HEARTBEAT_MS, secret);
  }
}
