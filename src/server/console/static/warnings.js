// What every page says, above its content, while the daemon names people less well than it could.

import { call } from "./api.js";
import { repeat } from "./pacing.js";
import { notice } from "./widgets.js";

const PROGRESS_MS = 1000;
const REINSTALL = "Run “rlrc models install” where the download works, and restart the daemon.";

/**
 * @param {GalleryList} listed
 * @param {Gallery} gallery
 * @param {AbortSignal} signal
 */
export function warnings(listed, gallery, signal) {
  const [refit, fallback] = [notice("warn"), notice("warn")];
  refit.show(refitWarning(gallery));
  fallback.show(fallbackWarning(listed));
  if (Number(gallery.subjectsToUpgrade) > 0) followUpgrade(gallery.name, refit.show, signal);
  return [refit.element, fallback.element];
}

/** @param {Gallery | undefined} gallery */
function refitWarning(gallery) {
  if (!gallery?.needsRefit) return "";
  const [left, all] = [Number(gallery.subjectsToUpgrade), Number(gallery.subjectCount)];
  return left > 0
    ? `This gallery is moving to the new network, and names nobody meanwhile: ${all - left} of ${all} people are done.`
    : "This gallery names nobody until you run “rlrc gallery refit”.";
}

/** @param {GalleryList} listed */
function fallbackWarning({ fallbackNetwork, fallbackDetector }) {
  const network = "The fallback network is in use, so many enrolled people will stay unknown.";
  const detector = "The fallback detector is in use, so some faces will be missed.";
  const sentences = [fallbackNetwork && network, fallbackDetector && detector].filter(Boolean);
  return sentences.length ? [...sentences, REINSTALL].join(" ") : "";
}

/**
 * Keeps the count of a move up to date until it ends.
 * @param {string} name
 * @param {(text: string) => void} show
 * @param {AbortSignal} signal
 */
function followUpgrade(name, show, signal) {
  const finished = new AbortController();
  const update = async (/** @type {AbortSignal} */ run) => {
    const { galleries } = await call("GalleryService/ListGalleries", {}, { signal: run });
    const gallery = galleries.find((found) => found.name === name);
    show(refitWarning(gallery));
    if (!Number(gallery?.subjectsToUpgrade)) finished.abort();
    return PROGRESS_MS;
  };
  repeat(AbortSignal.any([signal, finished.signal]), update, (problem) => problem && show(problem));
}
