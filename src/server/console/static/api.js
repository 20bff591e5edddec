// Calls to the daemon: its gRPC methods, as JSON. Every call has a deadline.

import { currentSession, forgetSession } from "./session.js";

/** The gRPC codes that pages tell apart. */
export const Code = {
  NOT_FOUND: 5,
  ALREADY_EXISTS: 6,
  PERMISSION_DENIED: 7,
  TOO_LARGE: 8,
  UNAVAILABLE: 14,
  UNAUTHENTICATED: 16,
};
/** The daemon's limit on a request, less room for its other fields. */
const LARGEST_PHOTO_MB = 95;
/** How long the daemon may stay silent on a call that only reads, and on any other. */
const [READ_DEADLINE_MS, WORK_DEADLINE_MS] = [8000, 30_000];
/** A request also gets the time to be sent at this speed, which is a poor mobile network's. */
const SLOWEST_BYTES_PER_MS = 30;
const READS = /\/(List|Get)/;

/**
 * @typedef {object} CallOptions
 * @property {AbortSignal} [signal]
 * @property {string} [secret] Used in place of the session's.
 * @property {number} [deadlineMs] The longest silence, before the answer or within it.
 * @property {string} [key] From `newKey`. A change that is sent again with the same key is made only once.
 */

/** Fires "unanswered" whenever a call gets no answer from the daemon. */
export const callEvents = new EventTarget();

/** A call failed. The message is a sentence for the operator. */
export class ApiError extends Error {
  /** @param {{code: number, message: string, reason?: string, unanswered?: boolean}} failure */
  constructor({ code, message, reason = "", unanswered = false }) {
    super(sentence(message));
    this.code = code;
    /** The name of an `ErrorReason`, or "". */
    this.reason = reason;
    /** The daemon did not refuse the call: no answer came from it, so it may have acted or not. */
    this.unanswered = unanswered;
  }
}

/**
 * One of the daemon's messages in the console's words, in which a subject is a person. Quoted names stay.
 * @param {string} message
 */
export function sentence(message) {
  const reworded = message.replace(/"(?:[^"\\]|\\.)*"|\bsubjects?\b/g, (found) =>
    found.startsWith('"') ? found : found.endsWith("s") ? "people" : "person",
  );
  return reworded.charAt(0).toUpperCase() + reworded.slice(1) + (/[.?]$/.test(reworded) ? "" : ".");
}

/** A random idempotency key. `crypto.randomUUID` is missing on plain HTTP. */
export function newKey() {
  return crypto.getRandomValues(new Uint32Array(4)).join("-");
}

/**
 * Calls a method.
 * @template {keyof Methods} M
 * @param {M} method
 * @param {Methods[M][0]} request
 * @param {CallOptions} [options]
 * @returns {Promise<Methods[M][1]>}
 */
export async function call(method, request, options = {}) {
  let text = "";
  for await (const piece of answer(method, request, options)) text += piece;
  return parse(text);
}

/**
 * Yields the responses of a streaming method.
 * @template {keyof Methods} M
 * @param {M} method
 * @param {Methods[M][0]} request
 * @param {AbortSignal} signal
 * @returns {AsyncGenerator<Methods[M][1]>}
 */
export async function* stream(method, request, signal) {
  let partial = "";
  for await (const piece of answer(method, request, { signal })) {
    const lines = piece.split("\n");
    lines[0] = partial + lines[0];
    partial = lines.pop() ?? "";
    for (const line of lines) {
      const response = parse(line);
      if (response.error) throw refusal(response.error, currentSession()?.secret);
      yield response;
    }
  }
  if (partial) throw noAnswer("the answer was cut short");
}

/**
 * A file as the API takes an image.
 * @param {File} file
 * @returns {Promise<Photo>}
 */
export function photo(file) {
  return new Promise((resolve, reject) => {
    const fail = (/** @type {string} */ message) => reject(new ApiError({ code: Code.TOO_LARGE, message }));
    if (file.size > LARGEST_PHOTO_MB * 2 ** 20) return fail(`the file is over ${LARGEST_PHOTO_MB} MB`);
    const reader = new FileReader();
    reader.onload = () => resolve({ encoded: String(reader.result).split("base64,")[1] ?? "" });
    reader.onerror = () => fail("the file cannot be read: is it a folder?");
    reader.readAsDataURL(file);
  });
}

/** @param {string} text Bytes, as the API gives them. */
export function decodeBase64(text) {
  const characters = atob(text);
  return new Uint8Array(characters.length).map((_, index) => characters.charCodeAt(index));
}

/**
 * Sends a request, and yields the text of a successful answer as it arrives.
 * @param {string} method
 * @param {object} request
 * @param {CallOptions} options
 * @returns {AsyncGenerator<string>}
 */
async function* answer(method, request, { signal, secret, key, deadlineMs }) {
  const [body, session] = [JSON.stringify(request), secret ? undefined : currentSession()?.secret];
  const silenceMs = deadlineMs ?? (READS.test(method) ? READ_DEADLINE_MS : WORK_DEADLINE_MS);
  const connection = new AbortController();
  const hangUp = () => connection.abort();
  signal?.throwIfAborted();
  signal?.addEventListener("abort", hangUp);

  /**
   * @template T
   * @param {Promise<T>} step
   */
  async function inTime(step, allowedMs = silenceMs) {
    const timer = setTimeout(hangUp, allowedMs);
    try {
      return await step;
    } catch {
      signal?.throwIfAborted();
      const late = connection.signal.aborted;
      throw noAnswer(late ? "the daemon did not answer in time" : "the daemon cannot be reached");
    } finally {
      clearTimeout(timer);
    }
  }

  try {
    const headers = new Headers({ authorization: `Bearer ${secret ?? session}` });
    headers.set("content-type", "application/json");
    if (key) headers.set("idempotency-key", key);
    const sent = fetch(`api/rlrc.v1.${method}`, { method: "POST", headers, body, signal: connection.signal });
    const response = await inTime(sent, silenceMs + body.length / SLOWEST_BYTES_PER_MS);
    if (!response.ok || !response.body) {
      const failure = daemonFailure(await inTime(response.text()));
      if (failure) throw refusal(failure, session);
      throw noAnswer(`another server answered in the daemon's place, with status ${response.status}`);
    }
    const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
    for (let piece; !(piece = await inTime(reader.read())).done;) yield piece.value;
    signal?.throwIfAborted();
  } finally {
    signal?.removeEventListener("abort", hangUp);
    hangUp();
  }
}

/** @param {string} text */
function parse(text) {
  const object = jsonObject(text);
  if (!object) throw foreignAnswer();
  return object;
}

/** @param {string} text */
function jsonObject(text) {
  try {
    const value = JSON.parse(text);
    return typeof value === "object" ? value : null;
  } catch {
    return null;
  }
}

/**
 * The daemon's account of a failure, or null for a proxy's, which has no gRPC code.
 * @param {string} text
 */
function daemonFailure(text) {
  const failure = jsonObject(text);
  const isGrpc = failure?.code >= 1 && failure.code <= Code.UNAUTHENTICATED;
  return isGrpc && typeof failure.message === "string" ? failure : null;
}

/**
 * @param {{code: number, message: string}} failure
 * @param {string | undefined} session The secret of the session that made the call, if one did.
 */
function refusal(failure, session) {
  if (failure.code !== Code.UNAUTHENTICATED || !session) return new ApiError(failure);
  if (currentSession()?.secret === session) forgetSession("Your session has ended. Sign in again.");
  return new DOMException("signed out", "AbortError");
}

/** The error for a success that is not the daemon's, such as a proxy's own page. */
export function foreignAnswer() {
  return noAnswer("another server answered in the daemon's place");
}

/** @param {string} message */
function noAnswer(message) {
  callEvents.dispatchEvent(new Event("unanswered"));
  return new ApiError({ code: Code.UNAVAILABLE, message, unanswered: true });
}

/** @param {unknown} error */
export function isAbort(error) {
  return error instanceof DOMException && error.name === "AbortError";
}

/**
 * Whether a call failed with this code.
 * @param {unknown} error
 * @param {number} code
 * @returns {error is ApiError}
 */
export function hasCode(error, code) {
  return error instanceof ApiError && error.code === code;
}

/**
 * What to tell the operator about a failed call. Any other error is thrown again.
 * @param {unknown} error
 */
export function explain(error) {
  if (error instanceof ApiError) return error.message;
  throw error;
}

/**
 * Like `explain`, for work that must go on whatever went wrong. Any other error is logged.
 * @param {unknown} error
 */
export function explainAny(error) {
  if (error instanceof ApiError) return error.message;
  console.error(error);
  return "The daemon's answer could not be shown.";
}
