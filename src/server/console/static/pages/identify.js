// Try a photo: who the daemon takes each face for, and why.

import { ApiError, explain, photo } from "../api.js";
import { el, fill, named, setText } from "../dom.js";
import { count, percent } from "../format.js";
import { latest } from "../pacing.js";
import { personLink } from "../people/mention.js";
import { scoreWriter } from "../scores.js";
import { appearance, screen } from "../screen.js";
import { FLAWS, cutOut, readStill } from "../stills.js";
import { badge, bar, button, dropZone, empty, heading, notice, quality } from "../widgets.js";

const MOST_CANDIDATES = 5;
/** With more faces than this, each one's candidates are folded away. */
const MOST_UNFOLDED = 2;
/** The scores' scale reaches this far beyond the threshold and the candidates. */
const SCALE_MARGIN = 0.25;
const LIVENESS = {
  LIVENESS_REAL: "The face looks real.",
  LIVENESS_SPOOF: "The face looks like a picture held up to the camera.",
  LIVENESS_UNSURE: "Whether the face is real cannot be told from this photo.",
};

/** @param {View} view */
export async function identifyPage(view) {
  const advice = "Add a photo to see who each face resembles, and how closely. The photo is not stored.";
  const [result, status] = [
    el("div", "", empty("photo", "Who is this?", advice)),
    el("p", { className: "muted", role: "status" }),
  ];
  const [problem, nextSignal] = [notice(), latest(view.signal)];
  const check = el("input", { type: "checkbox", onchange: () => identify() });
  const retry = button("Try again", identify, { symbol: "refresh" });
  retry.hidden = true;
  /** @type {File | undefined} The photo, for as long as a change to the gallery could change the answer. */
  let file;
  let shown = "";

  async function identify() {
    if (!file) return;
    const signal = nextSignal();
    try {
      const liveness = check.checked ? "LIVENESS_RULE_REJECT" : "LIVENESS_RULE_OFF";
      const still = await readStill(view.gallery, await photo(file), { signal, liveness });
      const answer = JSON.stringify([still.faces, still.threshold]);
      if (answer !== shown) fill(result, trial(still));
      shown = answer;
      const known = still.faces.filter(({ subject }) => subject).length;
      setText(status, `${count(still.faces.length, "face")}, ${known} named`);
      problem.show("");
      retry.hidden = true;
    } catch (error) {
      problem.show(explain(error));
      retry.hidden = !(error instanceof ApiError && error.unanswered);
      setText(status, "");
    }
  }

  const zone = dropZone({ label: "Choose a photo", multiple: false, signal: view.signal }, (files) => {
    [[file], shown, retry.hidden] = [files, "", true];
    problem.show("");
    fill(result);
    setText(status, "Looking…");
    return identify();
  });
  view.follow(identify);
  const option = el("label", "check", check, "Check that each face is not a picture of one");
  return [
    heading("Try a photo", "See the candidates behind an answer"),
    zone,
    el("div", "toolbar", option, status),
    problem.element,
    retry,
    result,
  ];
}

/** @param {Still} still */
function trial(still) {
  const [display, numbered] = [screen(still.picture), still.faces.length > 1];
  display.element.style.setProperty("--shape", String(still.width / still.height));
  display.mark(still, numbered);
  const cards = still.faces.map((face, index) => faceCard(still, face, numbered && `${index + 1}. `));
  const none = empty(
    "face",
    "No face was found",
    "Try a photo in which the face is larger, or turned to the camera.",
  );
  return el("div", "trial", display.element, el("div", "stack", ...(cards.length ? cards : [none])));
}

/**
 * @param {Still} still
 * @param {StillFace} face
 * @param {string | false} number
 */
function faceCard(still, face, number) {
  const { tone, label } =
    face.state === "FACE_STATE_PENDING"
      ? { tone: /** @type {const} */ ("plain"), label: "Not judged" }
      : appearance(face);
  const title = el("h2", "", number, face.subject ? personLink(face) : "No name");
  const candidates = face.candidates.length > 0 && candidateTable(face, still.threshold);
  const isFolded = still.faces.length > MOST_UNFOLDED;
  const isJudged = face.state !== "FACE_STATE_PENDING";
  return el(
    "article",
    "answer card",
    el(
      "header",
      "",
      cutOut(still, face.box),
      el("div", "", title, el("div", "standing", badge(tone, label), quality(face.quality))),
    ),
    el("p", "", ...reason(face, still.threshold)),
    isJudged &&
      FLAWS[face.flaw] &&
      el("p", "muted", `The face is ${FLAWS[face.flaw]}, so it could not be enrolled.`),
    face.liveness !== "LIVENESS_UNSPECIFIED" && el("p", "muted", LIVENESS[face.liveness]),
    candidates && isFolded ? el("details", "", el("summary", "", "Candidates"), candidates) : candidates,
  );
}

/**
 * Why the face was named, or was not.
 * @param {StillFace} face
 * @param {number} threshold
 * @returns {Child[]}
 */
function reason({ state, liveness, flaw, candidates: [first] }, threshold) {
  if (liveness === "LIVENESS_SPOOF") return ["A spoof gets no name, whomever it resembles."];
  if (state === "FACE_STATE_PENDING") {
    if (!FLAWS[flaw]) return ["It may be a picture of a face, so it gets no name."];
    const suspect = liveness === "LIVENESS_UNSURE" ? ", or it may be a picture of a face" : "";
    return [`The face is ${FLAWS[flaw]}${suspect}, so it cannot be judged.`];
  }
  if (!first) return ["Nobody with samples is enrolled in this gallery, so there is nobody to compare with."];
  const [score, needed] = [first.score, threshold].map(scoreWriter(first.score, threshold));
  if (state === "FACE_STATE_KNOWN") return [`It scores ${score}, and a name needs more than ${needed}.`];
  const who = named(first.subject);
  return first.score > threshold
    ? ["It is like ", who, ", but a face like this one was marked “not this person”."]
    : [
        "It is most like ",
        who,
        `, but not enough: it scores ${score}, and a name needs more than ${needed}.`,
      ];
}

/**
 * @param {StillFace} face
 * @param {number} threshold
 */
function candidateTable({ candidates, subject: answer }, threshold) {
  const shown = candidates.slice(0, MOST_CANDIDATES);
  const write = scoreWriter(shown[0].score, threshold);
  const scores = [threshold, ...shown.map(({ score }) => score)];
  const [low, high] = [Math.min(...scores) - SCALE_MARGIN, Math.max(...scores) + SCALE_MARGIN];
  const along = (/** @type {number} */ score) => (score - low) / (high - low);
  const rows = shown.map((candidate, place) => {
    const length = bar(along(candidate.score), answer && place === 0 ? "good" : "plain");
    const cells = [personLink(candidate), length, write(candidate.score)];
    return el("tr", "", ...cells.map((cell) => el("td", "", cell)));
  });
  const columns = ["Candidate", el("span", "", `Needs ${write(threshold)}`), "Score"].map((text) =>
    el("th", "muted", text),
  );
  const caption = el("caption", "muted", "In the classifier’s order. Only the first can be named.");
  const table = el(
    "table",
    "candidates",
    caption,
    el("thead", "", el("tr", "", ...columns)),
    el("tbody", "", ...rows),
  );
  table.style.setProperty("--threshold", percent(along(threshold)));
  return table;
}
