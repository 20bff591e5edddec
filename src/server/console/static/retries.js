// Calls that outlast a bad connection: changes that are safe to send again, and reads that try again.

import { ApiError, Code, call, hasCode, newKey } from "./api.js";
import { whenOnline } from "./connection.js";

/** What another admin or the passing of time has done meanwhile, by the daemon's reason for refusing. */
const OVERTAKEN = new Map([
  ["ERROR_REASON_NO_SUCH_VISIT", "This visit is no longer stored: it has expired, or someone has erased it."],
  ["ERROR_REASON_NO_SUCH_SUBJECT_ID", "This person has been deleted, or merged into someone else."],
  ["ERROR_REASON_SIGHTING_CHANGED", "This visit no longer has that name: it has been changed meanwhile."],
]);

/** @type {Map<string, string>} The idempotency key of each change that got no answer. */
const openKeys = new Map();

/**
 * Makes a change. If it gets no answer and the operator asks for it again, it is still made only once.
 * @template {keyof Methods} M
 * @param {M} method
 * @param {Methods[M][0]} request
 */
export async function change(method, request) {
  const identity = method + JSON.stringify(request);
  const key = openKeys.get(identity) ?? newKey();
  openKeys.delete(identity);
  try {
    return await call(method, request, { key });
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    if (error.unanswered) openKeys.set(identity, key);
    error.message = OVERTAKEN.get(error.reason) ?? error.message;
    throw error;
  }
}

/**
 * Runs `work` again after each heartbeat, for as long as it fails for a passing reason.
 * @template T
 * @param {AbortSignal} signal
 * @param {() => Promise<T>} work
 * @param {object} [options]
 * @param {(error: unknown) => boolean} [options.worthRetrying] Which reasons are passing ones.
 * @param {() => void} [options.waiting] Told of each such failure.
 * @returns {Promise<T>}
 */
export async function persevere(signal, work, { worthRetrying = isPassing, waiting } = {}) {
  for (;;) {
    try {
      return await work();
    } catch (error) {
      if (!worthRetrying(error)) throw error;
      waiting?.();
      await whenOnline(signal);
    }
  }
}

/** @param {unknown} error */
function isPassing(error) {
  return hasCode(error, Code.UNAVAILABLE);
}

/**
 * Whether a call failed because the person whom it is about no longer exists.
 * @param {unknown} error
 */
export function isPersonGone(error) {
  return error instanceof ApiError && error.reason === "ERROR_REASON_NO_SUCH_SUBJECT_ID";
}

/**
 * For `catch`, where it is no fault that something has gone. Any other error is thrown again.
 * @param {unknown} error
 */
export function ignoreMissing(error) {
  if (!hasCode(error, Code.NOT_FOUND)) throw error;
  return undefined;
}

/**
 * For `catch`, on a refresh that follows a change. The change has been made, and the page catches up by
 * itself once the daemon answers again. Any other error is thrown again.
 * @param {unknown} error
 */
export function ignoreUnanswered(error) {
  if (!(error instanceof ApiError && error.unanswered)) throw error;
}

/**
 * Yields every page of a listing.
 * @template {{nextPageToken: string}} Page
 * @param {(pageToken: string) => Promise<Page>} load
 */
export async function* pages(load) {
  let pageToken = "";
  do {
    const page = await load(pageToken);
    yield page;
    pageToken = page.nextPageToken;
  } while (pageToken);
}
