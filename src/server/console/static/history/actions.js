// What an admin can do about one visit.

import { ask } from "../dialogs.js";
import { el, named } from "../dom.js";
import { moment } from "../format.js";
import { currentPerson } from "../people/lookup.js";
import { fullName } from "../people/mention.js";
import { personPicker } from "../people/picker.js";
import { change, ignoreMissing } from "../retries.js";
import { button, toast } from "../widgets.js";
import { enrolVisits } from "./enrolment.js";

/** @typedef {{view: View, visit: Visit, portraitOf: (id: string) => HTMLElement, changed: () => unknown}} Target */

/**
 * The visit's face, with where and when it was seen.
 * @param {Target} target
 * @param {string} effect
 */
function introduction({ visit, portraitOf }, effect) {
  const seen = el("p", "", named(visit.camera), `, ${moment(visit.startTime)}`);
  return el("div", "beside", portraitOf(visit.id), el("div", "", seen, el("p", "muted", effect)));
}

/** @param {Target} target */
export async function nameVisit(target) {
  const { view, visit } = target;
  const picker = personPicker(view, {
    label: "Name",
    placeholder: "A new or an enrolled person",
    allowsNew: true,
  });
  const { suggestion } = visit;
  const takeSuggestion = async () =>
    picker.set(await currentPerson(view.gallery, suggestion?.subjectId ?? "", view.signal));
  const hint =
    suggestion &&
    el(
      "div",
      "suggestion",
      el(
        "p",
        "muted",
        "It resembles ",
        ...fullName(suggestion.subject, suggestion.externalId),
        ". Look closely before you name it.",
      ),
      button("Choose them", takeSuggestion, { kind: "small" }),
    );
  const effect = "The face becomes a sample, so that the person is recognised from now on.";
  const body = el("div", "stack", introduction(target, effect), picker.element, hint);
  /** @type {(() => Promise<unknown>) | undefined} */
  let followUp;
  await ask({ title: ["Who is this?"], body, verb: "Enrol" }, async () => {
    const choice = await picker.chosen();
    if (!choice) return false;
    followUp = await enrolVisits(target, choice, { ticked: [visit.id], unticked: [] });
  });
  await followUp?.();
}

/** @param {Target} target */
export async function addToSamples(target) {
  const { visit } = target;
  const body = introduction(
    target,
    "Look at the face first: a wrong sample gives a stranger this person’s name.",
  );
  const title = ["Add this face to the samples of ", ...fullName(visit.subject, visit.externalId), "?"];
  /** @type {(() => Promise<unknown>) | undefined} */
  let followUp;
  await ask({ title, body, verb: "Add" }, async () => {
    followUp = await enrolVisits(
      target,
      { person: { id: visit.subjectId }, isNamed: true },
      { ticked: [visit.id], unticked: [] },
    );
  });
  await followUp?.();
}

/** @param {Target} target */
export function rejectVisit(target) {
  const { view, visit, changed } = target;
  const effect =
    "This face will not be given that name again, and any samples that show it are set aside. " +
    "You can undo this on the person’s page.";
  const title = ["This is not ", ...fullName(visit.subject, visit.externalId), "?"];
  return ask(
    { title, body: introduction(target, effect), verb: "Not this person", danger: true },
    async () => {
      await change("SightingsService/RejectSighting", {
        gallery: view.gallery,
        sightingId: visit.id,
        subjectId: visit.subjectId,
      });
      toast("good", "Corrected. The face is now among the unknown ones.");
      await changed();
    },
  );
}

/** @param {Target} target */
export function unnameVisit(target) {
  const { view, visit, changed } = target;
  const effect =
    "Only this visit becomes unknown. To keep the face from getting the name again, use “Not this person”.";
  return ask(
    { title: ["Remove the name from this visit?"], body: introduction(target, effect), verb: "Remove" },
    async () => {
      await change("HistoryService/NameVisits", { gallery: view.gallery, visitIds: [visit.id] });
      await changed();
    },
  );
}

/** @param {Target} target */
export function eraseVisit(target) {
  const { view, visit, changed } = target;
  const body = introduction(target, "The visit and its picture are erased for good.");
  return ask({ title: ["Erase this visit?"], body, verb: "Erase", danger: true }, async () => {
    await change("HistoryService/DeleteVisits", { gallery: view.gallery, visitIds: [visit.id] }).catch(
      ignoreMissing,
    );
    await changed();
  });
}
