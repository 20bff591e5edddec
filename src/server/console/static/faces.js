// Pictures of faces, and boxes around them.

import { el, fill, named } from "./dom.js";
import { icon } from "./icons.js";

/** How a JPEG starts, in base64. A crop that is not one is a PNG with no margin around its face. */
const JPEG = "/9j/";

/** @type {Record<Face["state"], {tone: import("./widgets.js").Tone, label: string}>} */
const STATES = {
  FACE_STATE_KNOWN: { tone: "good", label: "Known" },
  FACE_STATE_UNKNOWN: { tone: "warn", label: "Unknown" },
  FACE_STATE_PENDING: { tone: "plain", label: "Pending" },
};

/**
 * The colour and the word for a face that has no name to show.
 * @param {Face} face
 * @returns {{tone: import("./widgets.js").Tone, label: string}}
 */
export function appearance({ state, liveness }) {
  return liveness === "LIVENESS_SPOOF" ? { tone: "bad", label: "Spoof" } : STATES[state];
}

/** @param {string} [crop] In base64. Without it, an outline holds its place. */
export function portrait(crop) {
  if (!crop) return el("span", "portrait", icon("person"));
  const padded = crop.startsWith(JPEG);
  const src = `data:image/${padded ? "jpeg" : "png"};base64,${crop}`;
  return el("span", "portrait", el("img", { src, alt: "", className: padded ? "padded" : "" }));
}

/**
 * A file of the operator's as a picture. The daemon reads formats that browsers do not show.
 * @param {File} file
 */
export function filePicture(file) {
  const image = el("img", { src: URL.createObjectURL(file), alt: "" });
  image.onload = () => URL.revokeObjectURL(image.src);
  image.onerror = () => {
    URL.revokeObjectURL(image.src);
    image.replaceWith(icon("photo"));
  };
  return image;
}

/**
 * A picture of any shape, fitted in a dark screen, with a box on each face.
 * @param {Element} picture
 */
export function screen(picture) {
  const boxes = el("div", "boxes");
  const frame = el("div", "frame", picture, boxes);
  /**
   * @param {Scene} scene
   * @param {boolean} [numbered]
   */
  const mark = (scene, numbered) => {
    frame.style.setProperty("--ratio", String(scene.width / scene.height));
    fill(boxes, ...scene.faces.map((face, index) => box(face, scene, numbered ? `${index + 1}. ` : "")));
  };
  return { element: el("div", "screen", frame), mark };
}

/**
 * @param {Face} face
 * @param {Scene} scene
 * @param {string} prefix
 */
function box(face, scene, prefix) {
  const { x, y, width, height } = face.box;
  const { tone, label } = appearance(face);
  const unsure = face.liveness === "LIVENESS_UNSURE" && " · liveness unsure";
  const caption = el("span", "", prefix, face.subject ? named(face.subject) : label, unsure);
  const element = el("div", `box ${tone}`, caption);
  const share = (/** @type {number} */ value) => `${100 * value}%`;
  Object.assign(element.style, {
    left: share(x / scene.width),
    top: share(y / scene.height),
    width: share(width / scene.width),
    height: share(height / scene.height),
  });
  // The label goes on the side that has room for it.
  element.classList.toggle("high", y < scene.height / 8);
  element.classList.toggle("right", x > scene.width * (2 / 3));
  return element;
}
