// What the daemon said of a photo or a sighting that was offered for enrolment.

import { sentence } from "./api.js";
import { el } from "./dom.js";
import { badge } from "./widgets.js";

/** @param {Verdict} verdict */
export const isAdded = ({ outcome }) => outcome === "OUTCOME_ACCEPTED";
/** @param {Verdict} verdict */
export const isConflict = ({ outcome }) => ["OUTCOME_OTHER_PERSON", "OUTCOME_UNLIKE"].includes(outcome);
/** @param {Verdict} verdict */
export const isCrowded = ({ outcome }) => outcome === "OUTCOME_SEVERAL_FACES";
/** @param {Verdict} verdict */
export const isRepeat = ({ outcome }) => ["OUTCOME_ALREADY_ENROLLED", "OUTCOME_DUPLICATE"].includes(outcome);

/** @param {Verdict} verdict */
export function describe(verdict) {
  if (isAdded(verdict)) return el("p", "verdict", badge("good", "Added"));
  const needsChoice = isConflict(verdict) || isCrowded(verdict);
  const refused = needsChoice ? badge("warn", "Your choice") : badge("bad", "Refused");
  const reason = sentence(verdict.message);
  return el("p", "verdict", isRepeat(verdict) ? badge("plain", "Skipped") : refused, el("span", "", reason));
}
