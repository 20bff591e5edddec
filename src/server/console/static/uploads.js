// Adding photos to a person, with a verdict for each.

import { call, explain, photo } from "./api.js";
import { el, fill, named } from "./dom.js";
import { filePicture } from "./faces.js";
import { describe, isAdded, isConflict, isCrowded } from "./verdicts.js";
import { badge, button, dropZone } from "./widgets.js";

/**
 * @param {View} view
 * @param {OfSubject} person
 * @param {() => unknown} changed Called when samples have been added and no photo is waiting.
 */
export function uploader({ signal }, person, changed) {
  const list = el("ul", { className: "verdicts card", ariaLive: "polite" });
  let queue = Promise.resolve();
  let waiting = 0;
  let added = false;

  /**
   * Photos go one at a time, so that any number of any size stays within the daemon's limits.
   * They go on if the page is left.
   * @param {File} file
   * @param {HTMLElement} status
   * @param {EnrollOptions} options
   */
  function send(file, status, options) {
    fill(status, el("p", "verdict", badge("plain", "Waiting")));
    waiting += 1;
    queue = queue.then(async () => {
      const verdict = await photo(file)
        .then((image) => call("GalleryService/Enroll", { ...person, images: [image], ...options }))
        .then(({ verdicts }) => verdicts[0])
        .catch((error) => ({ outcome: "", message: explain(error) }));
      const retry = (/** @type {EnrollOptions} */ more) => send(file, status, { ...options, ...more });
      fill(status, describe(verdict), el("div", "actions", ...choices(verdict, retry)));
      added ||= isAdded(verdict);
      waiting -= 1;
      if (added && !waiting && !signal.aborted) {
        added = false;
        changed();
      }
    });
  }

  const zone = dropZone({ label: "Add photos", multiple: true, signal }, (files) => {
    for (const file of files) {
      const status = el("div");
      const words = el("div", "", el("strong", "clip", named(file.name)), status);
      list.append(el("li", "", el("span", "portrait", filePicture(file)), words));
      send(file, status, {});
    }
  });
  return el("section", "stack", zone, list);
}

/**
 * The ways past a refusal.
 * @param {Verdict} verdict
 * @param {(options: EnrollOptions) => void} retry
 */
function choices(verdict, retry) {
  const choice = (/** @type {string} */ label, /** @type {EnrollOptions} */ options) =>
    button(label, () => retry(options), { kind: "small" });
  if (isConflict(verdict)) return [choice("Add anyway", { force: true })];
  if (!isCrowded(verdict)) return [];
  return [
    choice("Use the largest face", { face: "FACE_CHOICE_LARGEST" }),
    choice("Use the central face", { face: "FACE_CHOICE_CENTER" }),
  ];
}
