// The galleries, each with its stranger rate and its retention.

import { currentAddress, go, href } from "../address.js";
import { call, explain } from "../api.js";
import { readSite } from "../connection.js";
import { ask, askName } from "../dialogs.js";
import { el, keyedList, named, setText } from "../dom.js";
import { bytes, count } from "../format.js";
import { latest, whenSeen } from "../pacing.js";
import { change } from "../retries.js";
import { button, field, section, toast } from "../widgets.js";
import { askRetention, describeRetention } from "./retention.js";
import { askStrangerRate, describeStrangerRate } from "./stranger-rate.js";

/** A refit embeds every sample again, and says nothing until it is done. */
const REFIT_DEADLINE_MS = 6 * 60 * 60 * 1000;

/** @param {View} view */
export async function galleryList(view) {
  const list = el("ul", "rows flush");
  const show = keyedList(
    list,
    (/** @type {Gallery} */ { name }) => name,
    (gallery) => galleryRow(view, gallery, reload),
  );
  async function reload() {
    show((await readSite(view.signal)).galleries);
  }
  const create = () =>
    askName({ title: "New gallery", verb: "Create" }, async (gallery) => {
      await change("GalleryService/CreateGallery", { gallery });
      await reload();
    });
  show(view.galleries);
  view.follow(reload);
  const summary = "A gallery is a set of people. Each camera looks for the people of one gallery.";
  const adder = view.canManage && button("New gallery", create, { kind: "primary", symbol: "add" });
  return section("Galleries", summary, [adder], list);
}

/**
 * @param {View} view
 * @param {Gallery} gallery
 * @param {() => Promise<void>} reload
 */
function galleryRow({ canEdit, canManage, signal }, gallery, reload) {
  const { name } = gallery;
  const nextSignal = latest(signal);
  const size = el("p", "muted");
  const rate = fact("Stranger rate", canEdit && (() => askStrangerRate(gallery, reload)));
  const kept = fact("Visits are kept", canEdit && (() => askRetention(name, reload)));
  const refitter = button("Refit", () => refit(name, reload), { kind: "small primary" });
  const remover = button("Delete", () => erase(gallery, reload), { kind: "small risky", symbol: "trash" });
  const actions = el("div", "actions", refitter, canManage && name !== "default" && remover);
  const header = el("header", "", el("div", "", el("h3", "", named(name)), size), actions);
  const element = el("li", "gallery", header, el("div", "gallery-settings", rate.element, kept.element));
  /** Counting a gallery's visits takes a while, so it waits until the row is near the screen. */
  let seen = false;

  async function loadRetention() {
    try {
      const request = { gallery: name };
      const { retention } = await call("HistoryService/GetRetention", request, { signal: nextSignal() });
      const stored = `${count(retention.visitCount, "visit")} stored, in ${bytes(retention.usedBytes)}`;
      kept.show(describeRetention(retention), stored);
    } catch (error) {
      kept.show("Not known", explain(error));
    }
  }

  /** @param {Gallery} present */
  function update(present) {
    gallery = present;
    setText(
      size,
      `${count(present.subjectCount, "person", "people")} · ${count(present.sampleCount, "sample")}`,
    );
    rate.show(...describeStrangerRate(present));
    refitter.hidden = !(canEdit && present.needsRefit && !Number(present.subjectsToUpgrade));
    if (seen) loadRetention();
  }

  kept.show("…", "Counting visits");
  update(gallery);
  whenSeen(element, signal, () => {
    seen = true;
    loadRetention();
  });
  return { element, update };
}

/**
 * A setting, with its value, a remark, and a button that changes it.
 * @param {string} term
 * @param {false | (() => unknown)} edit
 */
function fact(term, edit) {
  const [value, remark] = [el("strong"), el("p", "hint")];
  const words = el("div", "", el("p", "hint", term), value, remark);
  const changer = edit && button(`Change: ${term.toLowerCase()}`, edit, { kind: "bare", symbol: "pencil" });
  /** @type {(text: string, more: string) => void} */
  const show = (text, more) => {
    setText(value, text);
    setText(remark, more);
  };
  return { element: el("div", "fact", words, changer), show };
}

/**
 * @param {string} gallery
 * @param {() => Promise<void>} reload
 */
function refit(gallery, reload) {
  const body = el(
    "p",
    "muted",
    "Every sample is measured again with this daemon's models. It can take minutes.",
  );
  return ask({ title: ["Refit ", named(gallery), "?"], body, verb: "Refit" }, async () => {
    await call("GalleryService/RefitGallery", { gallery }, { deadlineMs: REFIT_DEADLINE_MS });
    await reload();
  });
}

/**
 * The name must be typed, because nothing erases more than this.
 * @param {Gallery} gallery
 * @param {() => Promise<void>} reload
 */
function erase({ name, subjectCount }, reload) {
  const typed = el("input", { required: true, autocomplete: "off", dir: "auto" });
  typed.oninput = () =>
    typed.setCustomValidity(typed.value.trim().normalize() === name ? "" : "This is not the gallery's name.");
  const loss = `Its ${count(subjectCount, "person", "people")}, their samples, its visits and its cameras are erased for good. Tokens that are limited to it stop working.`;
  const body = el("div", "stack", el("p", "muted", loss), field("Type its name to confirm", typed));
  return ask({ title: ["Delete ", named(name), "?"], body, verb: "Delete", danger: true }, async () => {
    await change("GalleryService/DeleteGallery", { gallery: name, force: true });
    toast("good", "The gallery was deleted.");
    if (currentAddress().params.get("gallery") === name)
      go(href("settings", { gallery: "" }), { replace: true });
    else await reload();
  });
}
