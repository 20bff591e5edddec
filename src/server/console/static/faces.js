// Pictures of faces.

import { el } from "./dom.js";
import { icon } from "./icons.js";

/** How a JPEG starts, in base64. A crop that is not one is a PNG with no margin around its face. */
const JPEG = "/9j/";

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
