// How a camera is doing, in the words that Live and Cameras share.

import { sentence } from "../api.js";
import { duration } from "../format.js";

/** A camera that has sent nothing for this long is shown as stalled. */
const STALLED_SECONDS = 5;

/** @type {Record<LivenessRule, string>} */
export const LIVENESS_RULES = {
  LIVENESS_RULE_OFF: "Off",
  LIVENESS_RULE_REJECT: "Reject",
  LIVENESS_RULE_REQUIRE: "Require",
};

/**
 * @typedef {object} CameraState
 * @property {import("../widgets.js").Tone} tone
 * @property {string} label
 * @property {string} reason Why it sees nothing, or "" if it is live.
 */

/** @type {CameraState} That of every camera while the daemon does not answer. */
export const UNHEARD = { tone: "bad", label: "No connection", reason: "The daemon is not answering." };

/**
 * @param {Camera} camera
 * @returns {CameraState}
 */
export function cameraState({ state, connected, problem, lastFrameAgeSeconds }) {
  const silence = `No frame for ${duration(lastFrameAgeSeconds)}.`;
  if (state === "CAMERA_STATE_PAUSED")
    return { tone: "plain", label: "Paused", reason: "It has been paused." };
  if (state === "CAMERA_STATE_FAILING") return { tone: "bad", label: "Failing", reason: sentence(problem) };
  if (state === "CAMERA_STATE_CONNECTING")
    return { tone: "plain", label: "Connecting", reason: "Waiting for its first frame…" };
  if (!connected) return { tone: "bad", label: "Offline", reason: silence };
  if (lastFrameAgeSeconds > STALLED_SECONDS) return { tone: "warn", label: "Stalled", reason: silence };
  return { tone: "good", label: "Live", reason: "" };
}
