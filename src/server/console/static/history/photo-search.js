// Choosing a face in a photo, to find its visits.

import { explain, photo } from "../api.js";
import { ask, closeDialogs } from "../dialogs.js";
import { el } from "../dom.js";
import { FLAWS, cutOut, facePicker, readStill } from "../stills.js";
import { button } from "../widgets.js";

/** @typedef {{sought: SoughtFace, picture: HTMLElement}} PhotoSearch */

/**
 * A button that asks for a photo, which is not stored.
 * @param {View} view
 * @param {(search: PhotoSearch) => unknown} found
 * @param {(problem: string) => void} report Told why a photo is of no use, and "" at each new one.
 */
export function photoSearchButton({ gallery, signal }, found, report) {
  const input = el("input", { type: "file", accept: "image/*,.heic,.pgm,.ppm", hidden: true });
  const opener = button("Search by photo", () => input.click(), { symbol: "photo" });

  /** @param {File} file */
  async function search(file) {
    const image = await photo(file);
    const still = await readStill(gallery, image, { signal });
    if (!still.faces.length) return report("No face was found in that photo.");
    const face = still.faces.length > 1 ? await askForFace(still) : still.faces[0];
    if (!face) return;
    if (face.state === "FACE_STATE_PENDING")
      return report(`That face is ${FLAWS[face.flaw]}, so it cannot be searched for.`);
    found({ sought: { image, faceBox: face.box }, picture: cutOut(still, face.box) });
  }

  input.onchange = async () => {
    const file = input.files?.[0];
    input.value = "";
    if (!file) return;
    report("");
    opener.ariaBusy = "true";
    await search(file)
      .catch((error) => report(`The photo could not be searched for. ${explain(error)}`))
      .finally(() => (opener.ariaBusy = null));
  };
  return el("div", "", input, opener);
}

/** @param {Still} still */
async function askForFace(still) {
  /** @type {StillFace | undefined} */
  let chosen;
  const body = facePicker(still, (face) => {
    chosen = face;
    closeDialogs();
  });
  await ask({ title: ["Whose visits do you want?"], body, cancel: "Cancel" });
  return chosen;
}
