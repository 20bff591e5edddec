// Adding photos to a person. Each photo stays in the list until it is stored or the operator lets it go.

import { Code, call, explainAny, hasCode, isAbort, newKey, photo } from "../api.js";
import { whenOnline } from "../connection.js";
import { el, fill, named, setText } from "../dom.js";
import { portrait, samplePortraits } from "../faces.js";
import { count } from "../format.js";
import { change, ignoreMissing, isPersonGone, pages } from "../retries.js";
import { cutOut, facePicker, readStill } from "../stills.js";
import { isAdded, isConflict, isRepeat, reason } from "../verdicts.js";
import { badge, button, dropZone } from "../widgets.js";
import { currentPerson } from "./lookup.js";
import { fullName } from "./mention.js";

/** @import { Tone } from "../widgets.js" */

/** The pause before a photo is sent again grows to this. */
const LONGEST_PAUSE_MS = 30_000;
/** Each state of a photo, with its badge. */
const STATES = /** @satisfies {Record<string, [Tone, string]>} */ ({
  waiting: ["plain", "Waiting"],
  sending: ["plain", "Sending"],
  unsent: ["warn", "Not sent yet"],
  choice: ["warn", "Your choice"],
  refused: ["bad", "Not added"],
  added: ["good", "Added"],
  skipped: ["plain", "Skipped"],
  removed: ["plain", "Removed"],
});

/** @typedef {{options: EnrollOptions, key: string, failures: number}} Attempt One try at sending a photo. */

/**
 * @typedef {object} Upload
 * @property {File} file
 * @property {HTMLElement} row
 * @property {keyof typeof STATES} state
 * @property {Attempt} [attempt] The latest. Any earlier one that still waits is passed over.
 * @property {Still} [still] Kept while there is a face to choose in it.
 * @property {string} [sampleId] The sample that it became.
 * @property {{id: string, name: HTMLElement}} [other] The other person whom it looks like.
 */

/**
 * @param {View} view
 * @param {OfPerson} person
 * @param {() => unknown} changed Called when the person's samples have changed, or the person has gone.
 */
export function uploader(view, person, changed) {
  const { gallery, signal } = view;
  /** @type {Set<Upload>} */
  const uploads = new Set();
  const storedPortrait = samplePortraits(view, person.subjectId);
  const [list, summary] = [el("ul"), el("p", { role: "status" })];
  const inState = (/** @type {Upload["state"][]} */ ...states) =>
    [...uploads].filter(({ state }) => states.includes(state));
  const finished = () => inState("added", "skipped", "removed", "refused");
  const clear = button("Clear finished", () => finished().forEach(dismiss), { kind: "small" });
  const card = el("div", { className: "uploads card", hidden: true }, el("header", "", summary, clear), list);
  let queue = Promise.resolve();

  /** How many photos are in each state that leaving the page would lose. */
  function unfinished() {
    /** @type {[Upload[], string, string][]} */
    const kinds = [
      [inState("waiting", "sending", "unsent"), "photo is not sent yet", "photos are not sent yet"],
      [inState("choice"), "photo needs your choice", "photos need your choice"],
      [inState("refused"), "photo was not added", "photos were not added"],
    ];
    return kinds.flatMap(([{ length }, one, several]) => (length ? `${count(length, one, several)}.` : []));
  }

  function summarise() {
    const added = inState("added").length;
    const sentences = [...(added ? [`${count(added, "photo")} added.`] : []), ...unfinished()];
    setText(summary, sentences.join(" ") || "Nothing was added.");
    [card.hidden, clear.hidden] = [!uploads.size, !finished().length];
  }

  /**
   * @param {Upload} upload
   * @param {Upload["state"]} state
   * @param {{picture?: Element, words?: Child[], actions?: Child[], below?: Child}} [parts]
   */
  function show(upload, state, { picture, words = [], actions = [], below } = {}) {
    const [tone, label] = STATES[state];
    upload.state = state;
    const name = el("strong", "wrap", named(upload.file.name));
    const verdict = el("p", "verdict", badge(tone, label), " ", el("span", "", ...words));
    const controls = actions.length > 0 && el("div", "actions", ...actions);
    picture ??= upload.row.querySelector(".portrait") ?? portrait();
    const hadFocus = upload.row.contains(document.activeElement);
    fill(upload.row, picture, el("div", "", name, verdict), controls, below);
    // The keyboard stays with its photo, also while that is being sent and has no button.
    if (hadFocus) (upload.row.querySelector("button") ?? upload.row).focus({ preventScroll: true });
    summarise();
  }

  /** @param {Upload} upload */
  function dismiss(upload) {
    uploads.delete(upload);
    upload.row.remove();
    summarise();
  }

  const small = (/** @type {string} */ label, /** @type {() => unknown} */ action) =>
    button(label, action, { kind: "small" });
  const leaveOut = (/** @type {Upload} */ upload) => small("Leave out", () => dismiss(upload));
  const chooseAgain = (/** @type {Upload} */ upload) =>
    upload.still && small("Choose another face", () => askForFace(upload));

  /**
   * @param {Upload} upload
   * @param {EnrollOptions} options
   */
  function start(upload, options) {
    const picture = upload.still && cutOut(upload.still, options.faceBox);
    upload.other = undefined;
    show(upload, "waiting", { picture, actions: [leaveOut(upload)] });
    enqueue(upload, { options, key: newKey(), failures: 0 });
  }

  /**
   * Photos go one at a time, so that any number of any size stays within the daemon's limits.
   * @param {Upload} upload
   * @param {Attempt} attempt
   */
  function enqueue(upload, attempt) {
    upload.attempt = attempt;
    const isWanted = () => upload.attempt === attempt && uploads.has(upload) && !signal.aborted;
    queue = queue
      .then(() => (isWanted() ? send(upload, attempt) : undefined))
      .catch((error) => fail(upload, attempt, error));
  }

  /**
   * A photo that did not get through goes to the back of the queue, so that it cannot hold up the others.
   * @param {Upload} upload
   * @param {Attempt} attempt
   * @param {unknown} error
   */
  async function fail(upload, attempt, error) {
    if (isAbort(error)) return;
    if (isPersonGone(error)) return void changed();
    const [cause, next] = [explainAny(error), { ...attempt, failures: attempt.failures + 1 }];
    if (!hasCode(error, Code.UNAVAILABLE)) {
      const actions = [small("Try again", () => start(upload, attempt.options))];
      return show(upload, "refused", { words: [cause], actions });
    }
    const retry = () => upload.attempt === attempt && enqueue(upload, next);
    const actions = [leaveOut(upload), small("Try now", retry)];
    show(upload, "unsent", { words: [`${cause} This page keeps trying.`], actions });
    // It fails only when the page is left, and then nothing more is sent.
    await whenOnline(signal).catch(() => {});
    setTimeout(retry, Math.min(attempt.failures ** 2 * 1000, LONGEST_PAUSE_MS));
  }

  /**
   * @param {Upload} upload
   * @param {Attempt} attempt
   */
  async function send(upload, { options, key, failures }) {
    show(upload, "sending");
    const image = await photo(upload.file);
    const request = { ...person, images: [image], ...options };
    const [verdict] = (await call("GalleryService/Enroll", request, { signal, key })).verdicts;
    // If the answer to an earlier try was lost, the sample that is there already is this very one.
    if (isAdded(verdict) || (failures > 0 && verdict.outcome === "OUTCOME_ALREADY_ENROLLED")) {
      return showAdded(upload, verdict.sampleId);
    }
    if (verdict.outcome === "OUTCOME_UNREADABLE")
      return show(upload, "refused", { words: [reason(verdict)] });
    const still = upload.still ?? (await readStill(gallery, image, { signal }));
    upload.still = still.faces.length > 1 ? still : undefined;
    if (verdict.outcome === "OUTCOME_SEVERAL_FACES") return askForFace(upload);
    const face = still.faces.find(({ box }) => box === options.faceBox) ?? still.faces[0];
    const picture = cutOut(still, face?.box);
    if (isConflict(verdict)) return askToForce(upload, options, verdict, face, picture);
    const state = isRepeat(verdict) ? "skipped" : "refused";
    show(upload, state, { picture, words: [reason(verdict)], actions: [chooseAgain(upload)] });
  }

  /**
   * Shows the face as the daemon has stored it.
   * @param {Upload} upload
   * @param {string} sampleId
   */
  function showAdded(upload, sampleId) {
    upload.sampleId = sampleId;
    const undo = async () => {
      await change("GalleryService/DeleteSample", { ...person, sampleId }).catch(ignoreMissing);
      showRemoved(upload);
      changed();
    };
    show(upload, "added", {
      picture: storedPortrait(sampleId),
      words: ["This face was stored."],
      actions: [small("Undo", undo)],
    });
    changed();
  }

  /** @param {Upload} upload */
  function showRemoved(upload) {
    show(upload, "removed", {
      picture: portrait(),
      words: ["It is no longer a sample."],
      actions: [chooseAgain(upload)],
    });
  }

  /** @param {Upload} upload */
  function askForFace(upload) {
    const { still } = upload;
    if (!still) return;
    upload.other = undefined;
    show(upload, "choice", {
      picture: cutOut(still),
      words: [`There are ${still.faces.length} faces. Which is this person?`],
      actions: [leaveOut(upload)],
      below: facePicker(still, (face) => start(upload, { faceBox: face.box }), person.subjectId),
    });
  }

  /**
   * @param {Upload} upload
   * @param {EnrollOptions} options
   * @param {Verdict} verdict
   * @param {StillFace} face
   * @param {Element} picture
   */
  function askToForce(upload, options, verdict, { candidates: [other] }, picture) {
    if (verdict.outcome === "OUTCOME_OTHER_PERSON" && other && other.subjectId !== person.subjectId) {
      upload.other = {
        id: other.subjectId,
        name: el("span", "", ...fullName(other.subject, other.externalId)),
      };
    }
    const words = upload.other
      ? ["It looks like someone else who is enrolled: ", upload.other.name, "."]
      : [reason(verdict)];
    const force = small("Add anyway", () => start(upload, { ...options, force: true }));
    show(upload, "choice", {
      picture,
      words: [...words, " A wrong sample gives a stranger this person’s name."],
      actions: [leaveOut(upload), chooseAgain(upload), force],
    });
  }

  /**
   * Follows what has been deleted or renamed elsewhere.
   * @param {AbortSignal} signal
   */
  async function refresh(signal) {
    const added = inState("added");
    if (added.length) {
      const [sampleIds, kept] = [added.flatMap(({ sampleId }) => sampleId ?? []), new Set()];
      const load = (/** @type {string} */ pageToken) =>
        call("GalleryService/ListSamples", { ...person, sampleIds, pageToken }, { signal });
      for await (const { samples } of pages(load)) samples.forEach(({ id }) => kept.add(id));
      added
        .filter(
          (upload, index) =>
            upload.sampleId === sampleIds[index] && upload.state === "added" && !kept.has(upload.sampleId),
        )
        .forEach(showRemoved);
    }
    for (const { other } of inState("choice")) {
      if (!other) continue;
      const now = await currentPerson(gallery, other.id, signal);
      fill(
        other.name,
        ...(now ? fullName(now.name, now.externalId) : ["a person who has since been deleted"]),
      );
    }
  }

  const zone = dropZone({ label: "Add photos", multiple: true, signal }, (files) => {
    for (const file of files) {
      /** @type {Upload} */
      const upload = { file, row: list.appendChild(el("li", { tabIndex: -1 })), state: "waiting" };
      uploads.add(upload);
      start(upload, {});
    }
  });
  view.guard(() => (signal.aborted ? "" : unfinished().join(" ")));
  const unsent = () => inState("waiting", "sending", "unsent", "choice").length;
  return { element: el("div", "stack", zone, card), refresh, unsent };
}
