// Moving between the pages of a long list.

import { el, setText } from "./dom.js";
import { button } from "./widgets.js";

/**
 * The same controls twice, for above the list and below it. They are hidden while there is only one page.
 * @param {(step: -1 | 1) => unknown} turn
 */
export function pager(turn, [backLabel, onLabel] = ["Previous page", "Next page"]) {
  const turnAndScroll = async (/** @type {-1 | 1} */ step) => {
    await turn(step);
    window.scrollTo(0, 0);
  };
  const copies = ["Pages", "Pages, below the list"].map((ariaLabel) => {
    const place = el("span", "muted");
    const back = button(backLabel, () => turnAndScroll(-1), { kind: "bare", symbol: "back" });
    const on = button(onLabel, () => turnAndScroll(1), { kind: "bare", symbol: "next" });
    return {
      place,
      back,
      on,
      element: el("nav", { className: "pager", ariaLabel, hidden: true }, place, back, on),
    };
  });
  copies[1].element.classList.add("below");
  /**
   * @param {string} words Which page this is.
   * @param {boolean} hasPrevious
   * @param {boolean} hasNext
   */
  const show = (words, hasPrevious, hasNext) => {
    for (const { place, back, on, element } of copies) {
      setText(place, words);
      [back.disabled, on.disabled, element.hidden] = [!hasPrevious, !hasNext, !hasPrevious && !hasNext];
    }
  };
  return { above: copies[0].element, below: copies[1].element, show };
}

/**
 * The page that an address asks for, counted from one.
 * @param {URLSearchParams} params
 */
export function pageNumberIn(params) {
  const text = params.get("page") ?? "";
  return /^[1-9]\d{0,5}$/.test(text) ? Number(text) : 1;
}
