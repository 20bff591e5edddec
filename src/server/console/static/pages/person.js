// One person: their samples and corrections, and adding to, renaming and deleting them.

import { href } from "../address.js";
import { call } from "../api.js";
import { correctionList } from "../corrections.js";
import { ask, askName } from "../dialogs.js";
import { el, fill, named } from "../dom.js";
import { portrait } from "../faces.js";
import { count, day } from "../format.js";
import { icon } from "../icons.js";
import { latest } from "../pacing.js";
import { uploader } from "../uploads.js";
import { button, empty, heading, notice, quality, toast } from "../widgets.js";

/** @param {View} view */
export async function personPage(view) {
  const { gallery, canEdit, params, signal } = view;
  const person = { gallery, subject: params.get("name") ?? "", subjectId: params.get("id") ?? "0" };
  const [summary, grid, flags] = [el("span"), el("ul", "samples"), notice("warn")];
  const advice = "This person cannot be recognised yet. Five clear photos, from different days, work well.";
  const none = empty("photo", "No samples", advice);
  const nextSignal = latest(signal);
  let pageToken = "";
  const more = button("Show more", () => load(pageToken));
  const corrections = correctionList(view, person, reload);

  /** @returns {Promise<unknown>} */
  function reload() {
    return Promise.all([load(""), corrections.reload()]);
  }

  async function summarise() {
    const { subject } = await call("GalleryService/GetSubject", person, { signal });
    summary.textContent = `${count(subject.sampleCount, "sample")} · added ${day(subject.createTime)}`;
    none.hidden = subject.sampleCount > 0;
    const flagged = grid.querySelectorAll(".flagged").length;
    const warning = `${count(flagged, "sample fits", "samples fit")} someone else better, which can cause wrong names.`;
    flags.show(flagged ? warning : "");
  }

  /** @param {string} after The page to add, or "" to start again. */
  async function load(after) {
    const request = { ...person, pageToken: after, crops: true, check: true };
    const page = await call("GalleryService/ListSamples", request, { signal: nextSignal() });
    if (!after) fill(grid);
    grid.append(...page.samples.map((sample) => sampleCard(sample, canEdit && deleteSample)));
    pageToken = page.nextPageToken;
    more.hidden = !pageToken;
    await summarise();
  }

  /**
   * @param {Sample} sample
   * @param {HTMLElement} card
   */
  function deleteSample({ id, crop }, card) {
    const body = el(
      "div",
      "beside",
      portrait(crop),
      el("p", "muted", "Its picture and features are erased for good."),
    );
    return ask({ title: ["Delete this sample?"], body, verb: "Delete", danger: true }, async () => {
      await call("GalleryService/DeleteSample", { ...person, sampleId: id });
      card.remove();
      await summarise();
    });
  }

  await reload();
  const actions = canEdit
    ? [
        button("Rename", () => rename(person), { symbol: "pencil" }),
        button("Delete", () => erase(person), { kind: "risky", symbol: "trash" }),
      ]
    : [];
  return [
    el("a", { className: "back", href: href("people") }, icon("back"), "People"),
    heading(named(person.subject), summary, ...actions),
    canEdit && uploader(view, person, reload),
    flags.element,
    none,
    grid,
    more,
    corrections.element,
  ];
}

/**
 * @param {Sample} sample
 * @param {false | ((sample: Sample, card: HTMLElement) => unknown)} remove
 */
function sampleCard(sample, remove) {
  const { crop, createTime, fitsBetter } = sample;
  const other = el("a", { href: href("person", { name: fitsBetter }) }, named(fitsBetter));
  const card = el("li", fitsBetter ? "card flagged warn" : "card");
  const bin =
    remove && button("Delete sample", () => remove(sample, card), { kind: "bare", symbol: "trash" });
  fill(
    card,
    portrait(crop),
    quality(sample.quality),
    fitsBetter && el("p", "flag", "Fits ", other, " better"),
    el("footer", "", el("time", "muted", day(createTime)), bin),
  );
  return card;
}

/** @param {OfSubject} person */
function rename(person) {
  return askName({ title: "Rename", verb: "Rename", value: person.subject }, async (newName) => {
    const { subject } = await call("GalleryService/RenameSubject", { ...person, newName });
    location.replace(href("person", { name: subject.name, id: subject.id }));
  });
}

/** @param {OfSubject} person */
function erase(person) {
  const body = el("p", "muted", "Their name, samples and sightings are erased for good.");
  return ask(
    { title: ["Delete ", named(person.subject), "?"], body, verb: "Delete", danger: true },
    async () => {
      await call("GalleryService/DeleteSubject", person);
      toast("good", "The person was deleted.");
      location.replace(href("people"));
    },
  );
}
