// Making samples of the faces of visits, and the questions that may follow.

import { ask } from "../dialogs.js";
import { el } from "../dom.js";
import { personPortrait } from "../faces.js";
import { count } from "../format.js";
import { fullName } from "../people/mention.js";
import { change } from "../retries.js";
import { isAdded, isConflict, isPoor, isRepeat, reason } from "../verdicts.js";
import { badge, toast } from "../widgets.js";

/** The daemon's limit on the visits that one call names. */
const MOST_NAMED = 10_000;
const MOST_PICTURED = 12;
const NO_PERSON =
  "So nobody was enrolled. Add the person from a better photo under People, and then name these visits.";

/**
 * Enrols the ticked faces. It gives a function that tells the operator the result, and asks what is left to ask.
 * That says whether the name has been put to use.
 * @param {Omit<import("./actions.js").Target, "visit">} target
 * @param {{person?: {id: string}, newName?: string, isNamed?: boolean}} choice With `isNamed`, the visits have
 * the person's name already.
 * @param {{ticked: string[], unticked: string[]}} faces Ids of visits. The unticked ones get no name either.
 */
export async function enrolVisits({ view, portraitOf, changed }, choice, { ticked, unticked }) {
  const { gallery } = view;
  /** @type {Map<string, Verdict>} */
  const verdicts = new Map();
  const having = (/** @type {(verdict: Verdict) => boolean} */ test) =>
    [...verdicts].flatMap(([id, verdict]) => (test(verdict) ? [id] : []));
  /** @type {Subject | undefined} */
  let person;
  /** @type {string[]} The other unknown visits of the faces that were enrolled. */
  const others = [];

  /**
   * @param {string[]} sightingIds
   * @param {boolean} force
   */
  async function send(sightingIds, force) {
    const subjectId = person?.id ?? choice.person?.id;
    const who = subjectId ? { subjectId } : { subject: choice.newName };
    const answer = await change("SightingsService/EnrollSightings", { gallery, ...who, sightingIds, force });
    answer.verdicts.forEach((verdict, index) => verdicts.set(sightingIds[index], verdict));
    person = answer.subject;
    others.push(...answer.earlierVisitIds);
    changed();
  }

  /** @param {string[]} ids Of faces that were not added. */
  function verdictList(ids) {
    const rows = [...verdicts]
      .filter(([id]) => ids.includes(id))
      .map(([id, verdict]) => {
        const words = [badge(isConflict(verdict) ? "warn" : "bad", "Not added"), " ", reason(verdict)];
        return el("li", "", portraitOf(id), el("p", "verdict", ...words));
      });
    return el("ul", "verdicts", ...rows);
  }

  /** @param {string[]} conflicts */
  function askToForce(conflicts) {
    const warning = el("p", "muted", "A wrong sample gives a stranger this person’s name.");
    const known = person?.sampleCount
      ? el(
          "div",
          "beside",
          personPortrait(view, person),
          el("div", "", el("p", "", "This is ", ...fullName(person.name, person.externalId), "."), warning),
        )
      : warning;
    const title = [`${count(conflicts.length, "face", "faces")} may be someone else’s`];
    const question = {
      title,
      body: el("div", "stack", known, verdictList(conflicts)),
      verb: "Add anyway",
      cancel: "Leave out",
      danger: true,
    };
    return ask(question, () => send(conflicts, true));
  }

  /**
   * @param {Subject} person
   * @param {string[]} candidates Ids of visits.
   * @param {Child} results
   */
  function askToName(person, candidates, results) {
    const { id, name, externalId } = person;
    const [pictured, rest] = [candidates.slice(0, MOST_PICTURED), candidates.slice(MOST_PICTURED)];
    const ticks = pictured.map((_, index) =>
      el("input", { type: "checkbox", checked: true, ariaLabel: `Visit ${index + 1}` }),
    );
    const pictures = pictured.map((visit, index) =>
      el("label", "ticked-face", ticks[index], portraitOf(visit)),
    );
    // Once one face of a group has turned out to be someone else's, those that nobody has seen are in doubt too.
    const alsoRest = el("input", {
      type: "checkbox",
      checked: !unticked.length && !having(isConflict).length,
    });
    ticks.forEach((tick) => (tick.onchange = () => (alsoRest.checked &&= tick.checked)));
    const advice = `This is the person. The ${count(candidates.length, "visit")} below can get their name without adding samples. Untick any that show someone else.`;
    const body = el(
      "div",
      "stack",
      results,
      el("div", "beside", personPortrait(view, person), el("p", "muted", advice)),
      el("div", "portraits", ...pictures),
      rest.length > 0 &&
        el("label", "check", alsoRest, `Also ${count(rest.length, "older visit")}, not shown here`),
    );
    const title = ["Are these visits of ", ...fullName(name, externalId), " too?"];
    return ask({ title, body, verb: "Name them", cancel: "Leave them" }, async () => {
      const visitIds = [
        ...pictured.filter((_, index) => ticks[index].checked),
        ...(alsoRest.checked ? rest : []),
      ];
      if (visitIds.length) await change("HistoryService/NameVisits", { gallery, subjectId: id, visitIds });
      await changed();
    });
  }

  await send(ticked, false);
  return async () => {
    if (having(isConflict).length) await askToForce(having(isConflict));
    if (view.signal.aborted) return false;
    const [added, poor] = [having(isAdded).length, having(isPoor)];
    const failed = having((verdict) => !isAdded(verdict) && !isRepeat(verdict) && !isConflict(verdict));
    if (person && added) {
      const isNew = !choice.person && person.sampleCount === added;
      toast(
        "good",
        `Added ${count(added, "sample")} to ${isNew ? "a new person, " : ""}`,
        ...fullName(person.name, person.externalId),
        ".",
      );
    } else if (person && having(isRepeat).length) {
      toast("good", ...fullName(person.name, person.externalId), " has such a sample already.");
    }
    const left = new Set([...unticked, ...ticked]);
    const unnamed = [...(choice.isNamed ? [] : poor), ...new Set(others.filter((id) => !left.has(id)))].slice(
      0,
      MOST_NAMED,
    );
    const results = failed.length > 0 && verdictList(failed);
    let isUsed = added > 0 || having(isRepeat).length > 0;
    if (person && unnamed.length) isUsed = (await askToName(person, unnamed, results)) || isUsed;
    else if (results)
      await ask({
        title: [`${count(failed.length, "face was", "faces were")} not added`],
        body: el("div", "stack", results, !person && el("p", "muted", NO_PERSON)),
      });
    return isUsed;
  };
}
