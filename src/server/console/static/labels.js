// Where the labels of faces go, so that none covers a face or another label, or seems to be a neighbour's.
// All lengths are in the screen's pixels.

/**
 * @typedef {{width: number, height: number}} Size
 * @typedef {Size & {x: number, y: number}} Rect
 * @typedef {object} LabelledFace
 * @property {Rect} box
 * @property {Size[]} sizes The forms that its full label can take, the best first.
 * @property {Size} tag The short label that stands in when none of those has room.
 * @property {number} [previous] The `choice` that it had in the last frame, which it keeps while it can.
 * @typedef {object} Placement
 * @property {Rect} rect
 * @property {number} form An index into `sizes`, or `TAG`.
 * @property {number} choice
 */

export const TAG = -1;
/** The least space between a label and any other label or face. */
const CLEARANCE = 2;
/** A full label also keeps this far above and below other faces, where it would be read as theirs. */
const HEADROOM = 14;

/**
 * Every label touches its own box.
 * @param {LabelledFace[]} faces
 * @param {Size} picture
 * @returns {Placement[]} One for each face.
 */
export function placeLabels(faces, picture) {
  /** @type {Rect[]} */
  const taken = [];
  /** @type {(rect: Rect, own: LabelledFace, headroom: number) => boolean} */
  const isFree = (rect, own, headroom) =>
    rect.y >= 0 &&
    rect.y + rect.height <= picture.height &&
    rect.width <= picture.width &&
    taken.every((label) => !overlap(rect, label, CLEARANCE)) &&
    faces.every((face) => face === own || !overlap(rect, face.box, headroom));

  const full = faces.map((face) => {
    const options = face.sizes
      .flatMap((size, form) => beside(face.box, size, picture).map((rect) => ({ rect, form })))
      .map((option, choice) => ({ ...option, choice }));
    const kept = options.filter(({ choice }) => choice === face.previous);
    const found = [...kept, ...options].find(({ rect }) => isFree(rect, face, HEADROOM));
    if (found) taken.push(found.rect);
    return found;
  });
  return faces.map((face, index) => {
    if (full[index]) return full[index];
    const places = astride(face.box, face.tag, picture);
    const corner = { ...face.tag, x: Math.max(0, face.box.x), y: Math.max(0, face.box.y) };
    const rect = places.find((rect) => isFree(rect, face, CLEARANCE)) ?? corner;
    taken.push(rect);
    return { rect, form: TAG, choice: TAG };
  });
}

/**
 * The places above and below a box: centred on it, or flush with its left or right edge.
 * @param {Rect} box
 * @param {Size} size
 * @param {Size} picture
 */
function beside(box, size, picture) {
  const spare = box.width - size.width;
  const lefts = [box.x + spare / 2, box.x, box.x + spare];
  const inside = lefts.map((x) => Math.max(0, Math.min(x, picture.width - size.width)));
  return [box.y - size.height, box.y + box.height].flatMap((y) => inside.map((x) => ({ ...size, x, y })));
}

/**
 * The places on a box's top and bottom edges, half inside it.
 * @param {Rect} box
 * @param {Size} size
 * @param {Size} picture
 */
function astride(box, size, picture) {
  return beside({ ...box, y: box.y + size.height / 2, height: box.height - size.height }, size, picture);
}

/**
 * Whether two rectangles come closer than `CLEARANCE` sideways and than `gap` upwards.
 * @param {Rect} a
 * @param {Rect} b
 * @param {number} gap
 */
function overlap(a, b, gap) {
  const across = a.x < b.x + b.width + CLEARANCE && b.x < a.x + a.width + CLEARANCE;
  return across && a.y < b.y + b.height + gap && b.y < a.y + a.height + gap;
}
