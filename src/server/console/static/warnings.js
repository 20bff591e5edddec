// What every page says, above its content, while the daemon names people less well than it could.

import { connection, connectionEvents } from "./connection.js";
import { notice } from "./widgets.js";

const REINSTALL = "Run “rlrc models install” where the download works, and restart the daemon.";

/**
 * @param {string} gallery
 * @param {AbortSignal} signal
 */
export function warnings(gallery, signal) {
  const [refit, fallback] = [notice("warn"), notice("warn")];
  const update = () => {
    if (!connection.site) return;
    refit.show(refitWarning(connection.site.galleries.find(({ name }) => name === gallery)));
    fallback.show(fallbackWarning(connection.site));
  };
  update();
  connectionEvents.addEventListener("answered", update, { signal });
  return [refit.element, fallback.element];
}

/** @param {Gallery | undefined} gallery */
function refitWarning(gallery) {
  if (!gallery?.needsRefit) return "";
  const [left, all] = [Number(gallery.subjectsToUpgrade), Number(gallery.subjectCount)];
  return left > 0
    ? `This gallery is moving to the new network, and names nobody meanwhile: ${all - left} of ${all} people are done.`
    : "This gallery was made with other models, and names nobody until an admin refits it in Settings.";
}

/** @param {GalleryList} listed */
function fallbackWarning({ fallbackNetwork, fallbackDetector }) {
  const network = "The fallback network is in use, so many enrolled people will stay unknown.";
  const detector = "The fallback detector is in use, so some faces will be missed.";
  const sentences = [fallbackNetwork && network, fallbackDetector && detector].filter(Boolean);
  return sentences.length ? [...sentences, REINSTALL].join(" ") : "";
}
