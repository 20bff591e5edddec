// The faces that are stored for one person: their samples, and those that were said not to be theirs.

import { call } from "../api.js";
import { ask } from "../dialogs.js";
import { el, keyedList } from "../dom.js";
import { portrait, samplePortraits } from "../faces.js";
import { count, day } from "../format.js";
import { redrawn, refresher } from "../redraw.js";
import { change, ignoreMissing, pages } from "../retries.js";
import { button, notice, quality, section, toast } from "../widgets.js";
import { personLink } from "./mention.js";

/**
 * A grid that grows by a page at a time, and keeps its length when it is refreshed.
 * @template {{id: string}} Item
 * @param {View} view
 * @param {(pageToken: string, signal: AbortSignal) => Promise<{items: Item[], nextPageToken: string}>} loadPage
 * @param {(item: Item) => {element: HTMLElement, update?: (item: Item) => void}} card
 * @param {(items: Item[]) => void} shown
 */
function growingGrid(view, loadPage, card, shown) {
  const grid = el("ul", "samples");
  const showItems = keyedList(grid, ({ id }) => id, card);
  let pagesWanted = 1;
  const refresh = refresher(
    async (signal) => {
      const loaded = [];
      for await (const page of pages((token) => loadPage(token, signal))) {
        if (loaded.push(page) === pagesWanted) break;
      }
      return loaded;
    },
    (loaded) => {
      const items = loaded.flatMap((page) => page.items);
      showItems(items);
      [grid.hidden, more.hidden] = [!items.length, !loaded.at(-1)?.nextPageToken];
      shown(items);
    },
  );
  const more = button("Show more", () => {
    pagesWanted += 1;
    return refresh(view.signal);
  });
  return { elements: [grid, more], refresh };
}

/**
 * @param {View} view
 * @param {OfPerson} person
 * @param {() => unknown} changed
 */
export function sampleList(view, person, changed) {
  const [samplePortrait, misfits, none] = [
    samplePortraits(view, person.subjectId),
    notice("warn"),
    notice("warn"),
  ];

  /** @param {Sample} sample */
  function card(sample) {
    const flag = el("p", "flag");
    const bin =
      view.canEdit && button("Delete sample", () => erase(sample), { kind: "bare", symbol: "trash" });
    const footer = el("footer", "", el("time", "muted", day(sample.createTime)), bin);
    const element = el("li", "", samplePortrait(sample.id), quality(sample.quality), flag, footer);
    const drawFlag = redrawn(flag, (/** @type {string} */ subject, /** @type {string} */ subjectId) =>
      subject ? ["Looks more like ", personLink({ subject, subjectId, externalId: "" })] : [],
    );
    const update = (/** @type {Sample} */ { fitsBetter, fitsBetterId }) => {
      drawFlag(fitsBetter, fitsBetterId);
      [element.className, flag.hidden] = [fitsBetter ? "card flagged warn" : "card", !fitsBetter];
    };
    update(sample);
    return { element, update };
  }

  /** @param {Sample} sample */
  function erase({ id }) {
    const body = el(
      "div",
      "beside",
      samplePortrait(id),
      el("p", "muted", "Its picture and features are erased for good."),
    );
    return ask({ title: ["Delete this sample?"], body, verb: "Delete", danger: true }, async () => {
      await change("GalleryService/DeleteSample", { ...person, sampleId: id }).catch(ignoreMissing);
      await changed();
    });
  }

  const { elements, refresh } = growingGrid(
    view,
    async (pageToken, signal) => {
      const page = await call(
        "GalleryService/ListSamples",
        { ...person, pageToken, check: true },
        { signal },
      );
      return { ...page, items: page.samples };
    },
    card,
    (samples) => {
      const flagged = samples.filter(({ fitsBetter }) => fitsBetter).length;
      const warning = `${count(flagged, "sample looks", "samples look")} more like someone else, which can cause wrong names.`;
      misfits.show(flagged ? warning : "");
      const advice =
        "Without a sample, this person cannot be recognised. Five clear photos, from different days, work well.";
      none.show(samples.length ? "" : advice);
    },
  );
  return { elements: [none.element, misfits.element, ...elements], refresh };
}

/**
 * A section that is hidden while the person has no corrections.
 * @param {View} view
 * @param {OfPerson} person
 * @param {() => unknown} changed
 */
export function correctionList(view, person, changed) {
  /** @param {Correction} correction */
  function card(correction) {
    const { crop, createTime, samplesSetAside } = correction;
    const action = view.canEdit && button("Undo", () => undo(correction), { kind: "small" });
    const setAside = samplesSetAside > 0 && el("p", "muted", `${count(samplesSetAside, "sample")} set aside`);
    const footer = el("footer", "", el("time", "muted", day(createTime)), action);
    return { element: el("li", "card", portrait(crop), setAside, footer) };
  }

  /** @param {Correction} correction */
  function undo({ id, crop }) {
    const effect = "This face can get the name again, and any samples that were set aside are put back.";
    const body = el("div", "beside", portrait(crop), el("p", "muted", effect));
    return ask({ title: ["Is this the same person after all?"], body, verb: "Undo" }, async () => {
      await change("GalleryService/UndoCorrection", { ...person, correctionId: id }).catch(ignoreMissing);
      toast("good", "The correction was undone.");
      await changed();
    });
  }

  const { elements, refresh } = growingGrid(
    view,
    async (pageToken, signal) => {
      const page = await call(
        "GalleryService/ListCorrections",
        { ...person, pageToken, crops: true },
        { signal },
      );
      return { ...page, items: page.corrections };
    },
    card,
    (corrections) => (element.hidden = !corrections.length),
  );
  const summary = "These faces were mistaken for this person, and no longer get the name.";
  const element = section("Corrections", summary, [], ...elements);
  element.classList.add("corrections");
  return { element, refresh };
}
