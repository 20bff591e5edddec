// Stands between the browser and the daemon, and fails as networks and proxies do.

import { request as send } from "node:http";
import { pipeline } from "node:stream";
import { serve } from "./loopback.js";

/** @typedef {import("node:http").RequestListener} Handler */

const EVERY_CALL = /^\/api\//;

/**
 * Each fault applies to the requests whose path matches its pattern, until `mend` or the next fault.
 * @param {string} daemon Its HTTP address.
 */
export async function startRelay(daemon) {
  /** @type {{pattern: RegExp, handle: Handler} | undefined} */
  let fault;
  /**
   * @param {import("node:http").IncomingMessage} request
   * @param {(answer: import("node:http").IncomingMessage) => void} answered
   * @param {() => void} failed
   */
  const forward = (request, answered, failed) => {
    const { method, headers } = request;
    const onward = send(daemon + request.url, { method, headers }, answered).on("error", failed);
    pipeline(request, onward, () => {});
  };
  const { url, close } = await serve((request, response) => {
    if (fault?.pattern.test(String(request.url))) return fault.handle(request, response);
    const pass = (/** @type {import("node:http").IncomingMessage} */ answer) => {
      // The browser may have hung up meanwhile, and a pipeline to a closed stream throws.
      if (response.destroyed) answer.destroy();
      else pipeline(answer, response.writeHead(Number(answer.statusCode), answer.headers), () => {});
    };
    forward(request, pass, () => response.destroy());
  });
  /** @type {(pattern: RegExp, handle: Handler) => void} */
  const fail = (pattern, handle) => void (fault = { pattern, handle });
  /**
   * Begins an answer and drops the connection. With no answer at all, browsers send the request again.
   * @param {import("node:http").ServerResponse} response
   */
  const breakOff = (response) => response.writeHead(200).write("{", () => response.destroy());

  return {
    url,
    close,
    mend: () => void (fault = undefined),
    /** Takes requests, and never answers them, not even after `mend`. */
    hang: (pattern = EVERY_CALL) => fail(pattern, (request) => request.resume()),
    /** Drops the connection, and the daemon hears nothing. */
    cut: (pattern = EVERY_CALL) => fail(pattern, (_, response) => response.destroy()),
    /** Lets the daemon act, and then drops the connection. */
    loseAnswers: (pattern = EVERY_CALL) =>
      fail(pattern, (request, response) => {
        const lose = () => breakOff(response);
        forward(request, (answer) => answer.resume().on("end", lose), lose);
      }),
    /**
     * Answers in the daemon's place.
     * @param {number} status
     * @param {string} type
     * @param {string} body
     */
    answer: (status, type, body, pattern = EVERY_CALL) =>
      fail(pattern, (_, response) => response.writeHead(status, { "content-type": type }).end(body)),
  };
}
