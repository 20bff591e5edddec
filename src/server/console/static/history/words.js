// The short words for a visit's outcome and liveness, as addresses and files have them.

/** @param {Liveness} liveness */
export const livenessWord = (liveness) =>
  liveness === "LIVENESS_UNSPECIFIED" ? "" : liveness.replace("LIVENESS_", "").toLowerCase();

/** @param {VisitOutcome} outcome */
export const outcomeWord = (outcome) => outcome.replace("VISIT_OUTCOME_", "").toLowerCase();

/** @param {string} word One that `outcomeWord` gives. */
export const outcomeOf = (word) => /** @type {VisitOutcome} */ (`VISIT_OUTCOME_${word.toUpperCase()}`);
