// An operator's photo as the daemon sees it, and choosing one of its faces.
//
// The browser never draws the file itself: it cannot read every format, and turns some the wrong way.

import { call } from "./api.js";
import { el } from "./dom.js";
import { screen } from "./screen.js";

/** The side of a cut-out in pixels, and as a multiple of its face's size. */
const [CUT_OUT_SIDE, CUT_OUT_CONTEXT] = [192, 1.35];
/** Faces whose middles are within this share of a face's height are read as one row. */
const ROW_TOLERANCE = 0.75;

/** @type {Record<StillFace["flaw"], string>} */
export const FLAWS = {
  FLAW_UNSPECIFIED: "",
  FLAW_TOO_SMALL: "too small",
  FLAW_BLURRED: "blurred",
  FLAW_TURNED_AWAY: "turned away or covered",
};

/**
 * Finds and names the faces in a photo, which is not stored.
 * @param {string} gallery
 * @param {Photo} image
 * @param {{signal: AbortSignal, liveness?: LivenessRule}} options
 * @returns {Promise<Still>}
 */
export async function readStill(gallery, image, { signal, liveness = "LIVENESS_RULE_OFF" }) {
  const { preview, ...found } = await call(
    "RecognitionService/Identify",
    { gallery, image, liveness, preview: true },
    { signal },
  );
  const picture = el("img", { src: `data:image/jpeg;base64,${preview}`, alt: "" });
  await new Promise((settled) => (picture.onload = picture.onerror = settled));
  signal.throwIfAborted();
  return { ...found, faces: inReadingOrder(found.faces), picture };
}

/**
 * Row by row from the top, and each row from the left.
 * @param {StillFace[]} faces
 */
function inReadingOrder(faces) {
  const middle = (/** @type {StillFace} */ { box }) => box.y + box.height / 2;
  /** @type {StillFace[][]} */
  const rows = [];
  for (const face of [...faces].sort((a, b) => middle(a) - middle(b))) {
    const row = rows.at(-1);
    if (row && middle(face) - middle(row[0]) < ROW_TOLERANCE * row[0].box.height) row.push(face);
    else rows.push([face]);
  }
  return rows.flatMap((row) => row.sort((a, b) => a.box.x - b.box.x));
}

/**
 * A portrait of one face of a photo, or of the whole photo.
 * @param {Still} still
 * @param {Box} [box]
 */
export function cutOut({ picture, width, height }, box) {
  const area = box ?? { x: 0, y: 0, width, height };
  const scale = picture.naturalWidth / width;
  const side = Math.max(area.width, area.height) * scale * (box ? CUT_OUT_CONTEXT : 1);
  const [left, top] = [area.x + area.width / 2, area.y + area.height / 2].map((at) => at * scale - side / 2);
  const canvas = el("canvas", { width: CUT_OUT_SIDE, height: CUT_OUT_SIDE });
  canvas.getContext("2d")?.drawImage(picture, left, top, side, side, 0, 0, CUT_OUT_SIDE, CUT_OUT_SIDE);
  return el("span", "portrait", canvas);
}

/**
 * The photo with its faces numbered, and a button for each.
 * @param {Still} still
 * @param {(face: StillFace) => unknown} pick
 * @param {string} [subjectId] The face that is recognised as this person is pointed out.
 */
export function facePicker(still, pick, subjectId) {
  const display = screen(/** @type {Element} */ (still.picture.cloneNode()));
  display.element.style.setProperty("--shape", String(still.width / still.height));
  /** @type {Face[]} */
  const numbered = still.faces.map((face, index) => {
    const state = face.subjectId === subjectId ? "FACE_STATE_KNOWN" : "FACE_STATE_PENDING";
    return { ...face, state, subject: String(index + 1) };
  });
  display.mark({ ...still, faces: numbered });
  display.frame.onclick = ({ target }) => {
    const boxes = [...display.frame.querySelectorAll(".box")];
    const index = boxes.findIndex((box) => box.contains(/** @type {Node} */ (target)));
    if (index >= 0) pick(still.faces[index]);
  };
  const choices = still.faces.map((face, index) => {
    const isLikely = face.subjectId === subjectId;
    const hint = isLikely ? "Looks like this person" : FLAWS[face.flaw];
    const choice = el(
      "button",
      {
        type: "button",
        className: isLikely ? "face-choice likely" : "face-choice",
        onclick: () => pick(face),
      },
      cutOut(still, face.box),
      el("strong", "", `Face ${index + 1}`),
      hint && el("span", "muted", hint),
    );
    return el("li", "", choice);
  });
  return el("div", "face-picker", display.element, el("ul", "", ...choices));
}
