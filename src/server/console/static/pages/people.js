// People: everyone in the gallery, searched and in pages.

import { href } from "../address.js";
import { call } from "../api.js";
import { el, keyedList, named, setText } from "../dom.js";
import { personPortrait } from "../faces.js";
import { count, day, number } from "../format.js";
import { icon } from "../icons.js";
import { pageNumberIn, pager } from "../pager.js";
import { whenTyped } from "../pacing.js";
import { addPerson } from "../people/dialogs.js";
import { redrawn, refresher } from "../redraw.js";
import { button, command, empty, heading } from "../widgets.js";

const PAGE_SIZE = 48;
const LONGEST_SEARCH = 256;

/** @param {View} view */
export async function peoplePage(view) {
  const { gallery, canEdit, params, signal } = view;
  let [query, page] = [params.get("q")?.trim() ?? "", pageNumberIn(params)];
  const placeholder = "Search by name or external id";
  const search = el("input", { type: "search", placeholder, ariaLabel: placeholder, value: query });
  search.maxLength = LONGEST_SEARCH;
  const [summary, grid, nothing] = [el("span", { role: "status" }), el("ul", "people"), el("div")];
  const showCards = keyedList(
    grid,
    ({ id }) => id,
    (/** @type {Subject} */ person) => personCard(view, person),
  );
  const drawNothing = redrawn(nothing, (/** @type {boolean} */ searched) => [nobody(searched, canEdit)]);
  const pages = pager(async (step) => {
    page += step;
    remember(true);
    await refresh(signal);
  });
  const searchField = el("label", "search", icon("search"), search, el("kbd", "", "/"));
  const toolbar = el("div", "toolbar", searchField, pages.above);
  const remember = (push = false) =>
    view.remember({ q: query, page: page > 1 ? String(page) : "" }, { push });

  /** @param {AbortSignal} signal */
  async function load(signal) {
    const asked = { query, skip: (page - 1) * PAGE_SIZE };
    const found = await call(
      "GalleryService/ListSubjects",
      { gallery, pageSize: PAGE_SIZE, ...asked },
      { signal },
    );
    return { ...asked, ...found };
  }

  /** @type {(signal: AbortSignal) => Promise<void>} */
  const refresh = refresher(load, ({ query, skip, subjects, nextPageToken, totalSize }) => {
    if (skip && !subjects.length) {
      // So many have gone that this page no longer exists.
      page = Math.max(1, Math.ceil(Number(totalSize) / PAGE_SIZE));
      remember();
      return refresh(signal);
    }
    setText(summary, query ? count(totalSize, "match", "matches") : count(totalSize, "person", "people"));
    const range = `${number(skip + 1)}–${number(skip + subjects.length)} of ${number(totalSize)}`;
    pages.show(range, skip > 0, Boolean(nextPageToken));
    toolbar.hidden = !query && !search.value && totalSize === "0";
    showCards(subjects);
    drawNothing(Boolean(query));
    [grid.hidden, nothing.hidden] = [!subjects.length, subjects.length > 0];
  });

  whenTyped(search, () => {
    if (signal.aborted) return;
    [query, page] = [search.value.trim(), 1];
    remember();
    return refresh(signal);
  });
  /** @param {KeyboardEvent} event */
  const focusSearch = (event) => {
    if (event.key !== "/" || event.target instanceof HTMLInputElement) return;
    event.preventDefault();
    search.focus();
  };
  document.addEventListener("keydown", focusSearch, { signal });

  await refresh(signal);
  view.follow(refresh);
  const adder = canEdit && button("Add person", () => addPerson(view), { kind: "primary", symbol: "add" });
  return [heading("People", summary, adder), toolbar, grid, nothing, pages.below];
}

/**
 * @param {View} view
 * @param {Subject} person
 */
function personCard(view, person) {
  const [picture, words] = [el("div"), el("div", "words")];
  const drawPicture = redrawn(picture, (/** @type {number} */ sampleCount) => [
    personPortrait(view, { id: person.id, sampleCount }),
  ]);
  const link = el("a", { className: "card", href: href("person", { id: person.id }) }, picture, words);
  const drawWords = redrawn(words, (/** @type {Subject} */ { name, externalId, sampleCount, expireTime }) => [
    el("strong", "", named(name)),
    externalId && el("span", "muted", named(externalId)),
    sampleCount
      ? el("span", "muted", count(sampleCount, "sample"))
      : el("span", "warn lacking", "No samples"),
    expireTime && el("span", "muted", `Expires ${day(expireTime)}`),
  ]);
  const update = (/** @type {Subject} */ now) => {
    drawPicture(now.sampleCount);
    drawWords(now);
    link.title = now.name;
  };
  update(person);
  return { element: el("li", "", link), update };
}

/**
 * @param {boolean} searched
 * @param {boolean} canEdit
 */
function nobody(searched, canEdit) {
  if (searched)
    return empty("search", "No name matches", "Try a shorter part of it. Case and accents do not matter.");
  const title = "Nobody is enrolled yet";
  if (!canEdit) return empty("people", title, "Someone with an admin token can add people.");
  const advice = "Add a person from photos, or name a face that a camera has seen.";
  const link = el(
    "a",
    { className: "button", href: href("history", { view: "strangers" }) },
    "See unknown faces",
  );
  const bulk = el("p", "muted", "For many people at once, import a folder or a sheet:");
  return empty("people", title, advice, link, bulk, command("rlrc import photos/"));
}
