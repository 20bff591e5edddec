// What the daemon said of a photo or a visit that was offered for enrolment, in an operator's words.

import { sentence } from "./api.js";

/** @param {Verdict} verdict */
export const isAdded = ({ outcome }) => outcome === "OUTCOME_ACCEPTED";
/** @param {Verdict} verdict */
export const isRepeat = ({ outcome }) => ["OUTCOME_ALREADY_ENROLLED", "OUTCOME_DUPLICATE"].includes(outcome);
/** @param {Verdict} verdict */
export const isConflict = ({ outcome }) => ["OUTCOME_OTHER_PERSON", "OUTCOME_UNLIKE"].includes(outcome);
/** @param {Verdict} verdict */
export const isPoor = ({ outcome }) =>
  ["OUTCOME_TOO_SMALL", "OUTCOME_BLURRED", "OUTCOME_TURNED_AWAY"].includes(outcome);

const REASONS = new Map([
  ["OUTCOME_ALREADY_ENROLLED", "This picture is already one of the samples."],
  ["OUTCOME_DUPLICATE", "It is so like one of the samples that it would add nothing."],
  ["OUTCOME_PASSED_OVER", "It was added before, and has been removed since."],
  ["OUTCOME_UNLIKE", "It does not look like this person’s other pictures."],
]);

/**
 * Why it was not added.
 * @param {Verdict} verdict
 */
export function reason({ outcome, message }) {
  // This message ends with a name, which must stay as it is.
  if (outcome === "OUTCOME_OTHER_PERSON") return `${message[0].toUpperCase()}${message.slice(1)}.`;
  return REASONS.get(outcome) ?? sentence(message);
}
