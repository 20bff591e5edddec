// People: everyone in the gallery, searched and in pages.

import { href } from "../address.js";
import { call } from "../api.js";
import { askName } from "../dialogs.js";
import { el, fill, named } from "../dom.js";
import { portrait } from "../faces.js";
import { count, number } from "../format.js";
import { icon } from "../icons.js";
import { latest, whenSeen, whenTyped } from "../pacing.js";
import { button, command, empty, heading } from "../widgets.js";

const PAGE_SIZE = 48;

/** @param {View} view */
export async function peoplePage(view) {
  const { gallery, canEdit, params, signal } = view;
  const placeholder = "Search by name";
  const search = el("input", {
    type: "search",
    placeholder,
    ariaLabel: placeholder,
    value: params.get("q") ?? "",
  });
  const [summary, range, results] = [el("span", { role: "status" }), el("span", "muted"), el("div")];
  const nextSignal = latest(signal);
  /** The tokens of the pages up to the one shown, and of the one after it. */
  let [trail, next] = [[""], ""];
  const turn = async (/** @type {string[]} */ tokens) => {
    await show(tokens);
    window.scrollTo(0, 0);
  };
  const back = button("Previous page", () => turn(trail.slice(0, -1)), { kind: "bare", symbol: "back" });
  const on = button("Next page", () => turn([...trail, next]), { kind: "bare", symbol: "next" });
  const pager = el("nav", { className: "pager", ariaLabel: "Pages" }, range, back, on);
  const toolbar = el(
    "div",
    "toolbar",
    el("label", "search", icon("search"), search, el("kbd", "", "/")),
    pager,
  );

  /** @param {string[]} tokens */
  async function show(tokens) {
    const [query, signal] = [search.value.trim(), nextSignal()];
    const request = { gallery, query, pageSize: PAGE_SIZE, pageToken: tokens.at(-1) };
    const { subjects, nextPageToken, totalSize } = await call("GalleryService/ListSubjects", request, {
      signal,
    });
    [trail, next] = [tokens, nextPageToken];
    const before = (trail.length - 1) * PAGE_SIZE;
    summary.textContent = query ? count(totalSize, "match", "matches") : count(totalSize, "person", "people");
    range.textContent = `${number(before + 1)}–${number(before + subjects.length)} of ${number(totalSize)}`;
    [back.disabled, on.disabled] = [trail.length === 1, !next];
    pager.hidden = back.disabled && on.disabled;
    toolbar.hidden = !query && totalSize === "0";
    const cards = subjects.map((subject) => personCard({ ...view, signal }, subject));
    fill(results, cards.length ? el("ul", "people", ...cards) : nobody(query, canEdit));
  }

  const add = () =>
    askName({ title: "Add a person", verb: "Add" }, async (name) => {
      const { subject } = await call("GalleryService/CreateSubject", { gallery, subject: name });
      location.hash = href("person", { name: subject.name });
    });
  whenTyped(search, async () => {
    await show([""]);
    history.replaceState(null, "", href("people", { q: search.value }));
  });
  /** @param {KeyboardEvent} event */
  const focusSearch = (event) => {
    if (event.key !== "/" || event.target instanceof HTMLInputElement) return;
    event.preventDefault();
    search.focus();
  };
  document.addEventListener("keydown", focusSearch, { signal });

  await show(trail);
  const adder = canEdit && button("Add person", add, { kind: "primary", symbol: "add" });
  return [heading("People", summary, adder), toolbar, results];
}

/**
 * @param {View} view
 * @param {Subject} subject
 */
function personCard({ gallery, signal }, { id, name, externalId, sampleCount }) {
  const picture = portrait();
  const facts = [externalId, count(sampleCount, "sample")].filter(Boolean).join(" · ");
  const words = [el("strong", "clip", named(name)), el("span", "muted", facts)];
  const address = href("person", { name, id });
  const link = el("a", { className: "card", href: address, title: name }, picture, ...words);
  const load = async () => {
    const request = { gallery, subjectId: id, pageSize: 1, crops: true };
    const { samples } = await call("GalleryService/ListSamples", request, { signal });
    picture.replaceWith(portrait(samples[0]?.crop));
  };
  if (sampleCount) whenSeen(link, signal, load);
  return el("li", "", link);
}

/**
 * @param {string} query
 * @param {boolean} canEdit
 */
function nobody(query, canEdit) {
  if (query)
    return empty("search", "No name matches", "Try a shorter part of it. Case and accents do not matter.");
  const title = "Nobody is enrolled yet";
  if (!canEdit) return empty("people", title, "Someone with an admin token can add people.");
  const advice =
    "Add a person from photos, name a face in Sightings, or import a folder of one folder a person:";
  return empty("people", title, advice, command("rlrc import photos/"));
}
