// Try a photo: who the daemon takes each face for, and why.

import { href } from "../address.js";
import { call, explain, photo } from "../api.js";
import { el, fill, named } from "../dom.js";
import { filePicture } from "../faces.js";
import { percent } from "../format.js";
import { latest } from "../pacing.js";
import { appearance, screen } from "../screen.js";
import { badge, bar, dropZone, empty, heading, notice, quality } from "../widgets.js";

const MOST_CANDIDATES = 5;
/** The scores' scale reaches this far beyond the threshold and the candidates. */
const SCALE_MARGIN = 0.25;
const LIVENESS = {
  LIVENESS_REAL: "The face looks real.",
  LIVENESS_SPOOF: "The face looks like a picture held up to the camera.",
  LIVENESS_UNSURE: "Whether the face is real cannot be told from this photo.",
};

/** @param {View} view */
export async function identifyPage({ gallery, signal }) {
  const advice = "Add a photo to see who each face resembles, and how closely. The photo is not stored.";
  const result = el("div", { ariaLive: "polite" }, empty("photo", "Who is this?", advice));
  const [problem, nextSignal] = [notice(), latest(signal)];
  const check = el("input", { type: "checkbox", onchange: () => latestFile && identify([latestFile]) });
  /** @type {File | undefined} */
  let latestFile;

  /** @param {File[]} files */
  async function identify([file]) {
    const signal = nextSignal();
    latestFile = file;
    problem.show("");
    fill(result, el("p", "muted", "Looking…"));
    try {
      /** @type {LivenessRule} */
      const liveness = check.checked ? "LIVENESS_RULE_REJECT" : "LIVENESS_RULE_OFF";
      const request = { gallery, image: await photo(file), liveness };
      const scene = await call("RecognitionService/Identify", request, { signal });
      const display = screen(filePicture(file));
      const numbered = scene.faces.length > 1;
      display.mark(scene, numbered);
      const cards = scene.faces.map((face, index) =>
        faceCard(face, scene.threshold, numbered && `${index + 1}. `),
      );
      const none = empty(
        "face",
        "No face was found",
        "Try a photo in which the face is larger, or turned to the camera.",
      );
      fill(
        result,
        el("div", "trial", display.element, el("div", "stack", ...(cards.length ? cards : [none]))),
      );
    } catch (error) {
      problem.show(explain(error));
      fill(result);
    }
  }

  const zone = dropZone({ label: "Choose a photo", multiple: false, signal }, identify);
  const option = el("p", "", el("label", "", check, " Check that each face is not a picture of one"));
  return [
    heading("Try a photo", "See the candidates behind an answer"),
    zone,
    option,
    problem.element,
    result,
  ];
}

/**
 * @param {Face} face
 * @param {number} threshold
 * @param {string | false} number
 */
function faceCard(face, threshold, number) {
  const { tone, label } = appearance(face);
  const title = el("h2", "clip", number, face.subject ? named(face.subject) : "No name");
  return el(
    "article",
    "answer card",
    el("header", "", title, badge(tone, label)),
    el("p", "", ...reason(face, threshold)),
    face.liveness !== "LIVENESS_UNSPECIFIED" && el("p", "muted", LIVENESS[face.liveness]),
    face.candidates.length > 0 && candidateTable(face, threshold),
    quality(face.quality),
  );
}

/**
 * Why the face was named, or was not.
 * @param {Face} face
 * @param {number} threshold
 * @returns {Child[]}
 */
function reason({ state, liveness, candidates: [first] }, threshold) {
  if (liveness === "LIVENESS_SPOOF") return ["A spoof gets no name, whomever it resembles."];
  if (!first) return ["Nobody with samples is enrolled in this gallery, so there is nobody to compare with."];
  if (state === "FACE_STATE_PENDING") {
    const suspect = liveness === "LIVENESS_UNSURE" && " Or it may be a picture of a face.";
    return ["The face is too small, blurred or turned away to be judged.", suspect];
  }
  const [score, needed] = [first.score, threshold].map((value) => value.toFixed(2));
  if (state === "FACE_STATE_KNOWN") return [`The score of ${score} passes the ${needed} that a name needs.`];
  const who = named(first.subject);
  return first.score > threshold
    ? ["The score for ", who, " is high enough, but a face like this one was marked “not this person”."]
    : [
        "The first candidate is ",
        who,
        `, but the score of ${score} is short of the ${needed} that a name needs.`,
      ];
}

/**
 * @param {Face} face
 * @param {number} threshold
 */
function candidateTable({ candidates, subject: answer }, threshold) {
  const shown = candidates.slice(0, MOST_CANDIDATES);
  const scores = [threshold, ...shown.map(({ score }) => score)];
  const [low, high] = [Math.min(...scores) - SCALE_MARGIN, Math.max(...scores) + SCALE_MARGIN];
  const along = (/** @type {number} */ score) => (score - low) / (high - low);
  const rows = shown.map(({ subject, subjectId, score }, place) => {
    const length = bar(along(score), answer && place === 0 ? "good" : "plain");
    const address = href("person", { name: subject, id: subjectId });
    const link = el("a", { className: "clip", href: address }, named(subject));
    return el("tr", "", el("td", "", link), el("td", "", length), el("td", "", score.toFixed(2)));
  });
  const columns = ["Candidate", el("span", "", `Needs ${threshold.toFixed(2)}`), "Score"].map((text) =>
    el("th", "muted", text),
  );
  const caption = el("caption", "muted", "In the classifier's order. Only the first can be named.");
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
