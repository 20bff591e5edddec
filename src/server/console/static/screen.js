// A picture with a labelled box on each face.

import { el, fill, named } from "./dom.js";
import { TAG, placeLabels } from "./labels.js";

/** @import { Tone } from "./widgets.js" */

/** A label's font, the height of its lines and its padding, in pixels. screen.css has the same. */
const [FONT, LINE, PADDING] = ["600 12px Inter, system-ui, sans-serif", 15, { x: 6, y: 2 }];
const MOST_LINES = 3;
/** A label that is wider than this is taken for a neighbour's too easily. */
const WIDEST_LINE = 180;

/** @type {Record<Face["state"], {tone: Tone, label: string}>} */
const STATES = {
  FACE_STATE_KNOWN: { tone: "good", label: "Known" },
  FACE_STATE_UNKNOWN: { tone: "warn", label: "Unknown" },
  FACE_STATE_PENDING: { tone: "plain", label: "Pending" },
};

const ruler = /** @type {CanvasRenderingContext2D} */ (el("canvas").getContext("2d"));
ruler.font = FONT;

/**
 * The colour and the word for a face that has no name to show.
 * @param {Face} face
 * @returns {{tone: Tone, label: string}}
 */
export function appearance({ state, liveness }) {
  return liveness === "LIVENESS_SPOOF" ? { tone: "bad", label: "Spoof" } : STATES[state];
}

/**
 * A picture of any shape, fitted in a dark screen. A face with no room for its name gets a number instead,
 * which `legend` explains. With `numbered`, every face has its number, and the page does the explaining.
 * @param {Element} picture
 */
export function screen(picture) {
  const [boxes, legend] = [el("div", "boxes"), el("ul", { className: "legend", hidden: true })];
  const frame = el("div", "frame", picture, boxes);
  /** @type {{scene: Scene, numbered: boolean} | undefined} */
  let marked;
  /** @type {Map<string | undefined, number>} Where each track's label was put last. */
  let choices = new Map();
  let frameWidth = 0;
  new ResizeObserver(([{ contentRect }]) => {
    frameWidth = contentRect.width;
    draw();
  }).observe(frame);

  function draw() {
    if (!marked || !frameWidth) return;
    const { scene, numbered } = marked;
    const scale = frameWidth / scene.width;
    const faces = scene.faces.map((face, index) => ({
      ...describe(face, index + 1, numbered, scale),
      previous: Number(face.track) ? choices.get(face.track) : undefined,
    }));
    const size = { width: frameWidth, height: scene.height * scale };
    let placed = placeLabels(faces, size);
    if (placed.some(({ form }) => form === TAG)) {
      // In a crowd, the faces with no name leave the room to those that have one.
      const yielding = faces.map((face, index) =>
        scene.faces[index].subject ? face : { ...face, sizes: [] },
      );
      placed = placeLabels(yielding, size);
    }
    choices = new Map(placed.map(({ choice }, index) => [scene.faces[index].track, choice]));
    fill(boxes, ...faces.map((face, index) => labelledBox(face, placed[index])));

    const listed = faces.filter(({ short }, index) => placed[index].form === TAG && short !== "?");
    const entries = listed.map(({ tone, short, text }) => el("li", tone, el("span", "", short), named(text)));
    fill(legend, ...entries);
    legend.hidden = numbered || !entries.length;
  }

  /**
   * @param {Scene} scene
   * @param {boolean} [numbered]
   */
  function mark(scene, numbered = false) {
    frame.style.setProperty("--ratio", String(scene.width / scene.height));
    marked = { scene, numbered };
    draw();
  }
  return { element: el("div", "screen", frame), frame, legend, mark };
}

/**
 * A face's box on the screen, and the labels that it may get.
 * @param {Face} face
 * @param {number} number
 * @param {boolean} numbered
 * @param {number} scale The screen's pixels for each of the picture's.
 */
function describe(face, number, numbered, scale) {
  const { x, y, width, height } = face.box;
  const box = { x: x * scale, y: y * scale, width: width * scale, height: height * scale };
  const { tone, label } = appearance(face);
  const text = face.subject || label;
  const short = numbered || face.subject || tone === "bad" ? String(number) : "?";
  const forms = wrappings(numbered ? `${number}. ${text}` : text);
  const unsure = face.liveness === "LIVENESS_UNSURE";
  return { box, tone, text, short, unsure, forms, sizes: forms.map(measure), tag: measure([short]) };
}

/**
 * The ways to break a label into lines of about equal length, from the fewest lines to the most.
 * @param {string} text
 */
function wrappings(text) {
  const words = text.split(" ");
  const forms = Array.from({ length: Math.min(MOST_LINES, words.length) }, (_, breaks) => {
    const lines = Array.from({ length: breaks + 1 }, () => /** @type {string[]} */ ([]));
    let start = 0;
    for (const word of words) {
      lines[Math.floor(((start + word.length / 2) / (text.length + 1)) * lines.length)].push(word);
      start += word.length + 1;
    }
    return lines.map((line) => line.join(" ")).filter(Boolean);
  });
  return forms.filter((lines) => measure(lines).width <= WIDEST_LINE);
}

/** @param {string[]} lines */
function measure(lines) {
  const widest = Math.max(...lines.map((line) => ruler.measureText(line).width));
  return { width: Math.ceil(widest) + 2 * PADDING.x, height: lines.length * LINE + 2 * PADDING.y };
}

/**
 * @param {ReturnType<typeof describe>} face
 * @param {import("./labels.js").Placement} placement
 */
function labelledBox({ box, tone, text, short, unsure, forms }, { rect, form }) {
  const words = form === TAG ? short : forms[form].join("\n");
  const label = el("span", { className: "label", dir: "auto" }, words);
  const title = unsure ? `${text} (liveness unsure)` : text;
  const element = el("div", { className: `box ${tone}${unsure ? " unsure" : ""}`, title }, label);
  position(element, box);
  position(label, { ...rect, x: rect.x - box.x, y: rect.y - box.y });
  return element;
}

/**
 * @param {HTMLElement} element
 * @param {import("./labels.js").Rect} rect
 */
function position(element, { x, y, width, height }) {
  Object.assign(element.style, { left: `${x}px`, top: `${y}px`, width: `${width}px`, height: `${height}px` });
}
