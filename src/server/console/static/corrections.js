// The faces that an operator has said are not one person's, with a way to take that back.

import { call } from "./api.js";
import { ask } from "./dialogs.js";
import { el, fill, named } from "./dom.js";
import { portrait } from "./faces.js";
import { count, day } from "./format.js";
import { latest } from "./pacing.js";
import { button, toast } from "./widgets.js";

/**
 * A section that is hidden while the person has no corrections.
 * @param {View} view
 * @param {OfSubject} person
 * @param {() => Promise<unknown>} changed
 */
export function correctionList({ canEdit, signal }, person, changed) {
  const [grid, nextSignal] = [el("ul", "samples"), latest(signal)];
  let pageToken = "";
  const more = button("Show more", () => load(pageToken));
  const element = el(
    "section",
    "corrections",
    el("h2", "", "Not this person"),
    el("p", "muted", "These faces were mistaken for this person, and no longer get the name."),
    grid,
    more,
  );

  /** @param {string} after The page to add, or "" to start again. */
  async function load(after) {
    const request = { ...person, pageToken: after, crops: true };
    const page = await call("GalleryService/ListCorrections", request, { signal: nextSignal() });
    if (!after) fill(grid);
    grid.append(...page.corrections.map(card));
    pageToken = page.nextPageToken;
    more.hidden = !pageToken;
    element.hidden = !grid.children.length;
  }

  /** @param {Correction} correction */
  function card(correction) {
    const { crop, createTime, samplesSetAside } = correction;
    const action = canEdit && button("Undo", () => undo(correction), { kind: "small" });
    return el(
      "li",
      "card",
      portrait(crop),
      samplesSetAside > 0 && el("p", "muted", `${count(samplesSetAside, "sample")} set aside`),
      el("footer", "", el("time", "muted", day(createTime)), action),
    );
  }

  /** @param {Correction} correction */
  function undo({ id, crop }) {
    const effect = "This face can get the name again, and any samples that were set aside are put back.";
    const body = el("div", "beside", portrait(crop), el("p", "muted", effect));
    return ask(
      { title: ["This is ", named(person.subject), " after all?"], body, verb: "Undo" },
      async () => {
        await call("GalleryService/UndoCorrection", { ...person, correctionId: id });
        toast("good", "The correction was undone.");
        await changed();
      },
    );
  }

  return { element, reload: () => load("") };
}
