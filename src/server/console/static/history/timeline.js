// The pages of a list that grows at its top. What is new waits to be asked for, so that nothing moves
// between the operator's look and their click. What has been changed or erased shows at once.

import { el } from "../dom.js";
import { number } from "../format.js";
import { pager } from "../pager.js";
import { refresher } from "../redraw.js";
import { button } from "../widgets.js";

/**
 * Which page is shown, as the tokens of all pages after the first, up to that one.
 * @typedef {{trail: string[], turned: (trail: string[]) => void}} Paging
 */

/**
 * @template Item
 * @param {View} view
 * @param {Paging} paging
 * @param {object} list
 * @param {(page: Paged & Span, signal: AbortSignal) => Promise<{items: Item[], nextPageToken: string}>} list.load
 * @param {(item: Item) => string} list.startOf The time by which the list is ordered, the latest first.
 * @param {(items: Item[]) => void} list.show
 */
export function timeline(view, { trail, turned }, { load, startOf, show }) {
  /** Whatever starts at this time or later is new. */
  let heldFrom = Infinity;
  let nextToken = "";
  const news = button("", () => reopen(), { kind: "small primary" });
  news.hidden = true;
  const pages = pager(
    (step) => {
      turned((trail = step > 0 ? [...trail, nextToken] : trail.slice(0, -1)));
      return reopen();
    },
    ["Newer", "Older"],
  );

  function reopen() {
    heldFrom = Infinity;
    return refresh(view.signal);
  }

  /** @param {AbortSignal} signal */
  async function loadPage(signal) {
    const [pageToken, limit] = [trail.at(-1) ?? "", heldFrom];
    const latest = await load({ pageToken }, signal);
    const fresh = latest.items.filter((item) => Date.parse(startOf(item)) >= limit).length;
    const held = fresh && (await load({ pageToken, until: new Date(limit).toISOString() }, signal));
    if (!held || !held.items.length) return { ...latest, waiting: "", isHeld: false };
    const isFull = fresh === latest.items.length && latest.nextPageToken;
    return { ...held, waiting: `${number(fresh)}${isFull ? "+" : ""}`, isHeld: true };
  }

  const refresh = refresher(loadPage, ({ items, nextPageToken, waiting, isHeld }) => {
    if (!isHeld) heldFrom = items.length ? Date.parse(startOf(items[0])) + 1 : Infinity;
    nextToken = nextPageToken;
    [news.textContent, news.hidden] = [`Show ${waiting} new`, !waiting];
    pages.show(`Page ${number(trail.length + 1)}`, trail.length > 0, Boolean(nextToken));
    show(items);
  });
  return { controls: el("div", "list-controls", news, pages.above), footer: pages.below, refresh };
}
