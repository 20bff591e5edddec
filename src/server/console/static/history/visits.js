// A list of visits, the latest first, under a heading for each day.

import { href } from "../address.js";
import { call } from "../api.js";
import { el, keyedList, named, setText } from "../dom.js";
import { visitPortraits } from "../faces.js";
import { clock, day, percent } from "../format.js";
import { personLink } from "../people/mention.js";
import { redrawn } from "../redraw.js";
import { badge, button } from "../widgets.js";
import { addToSamples, eraseVisit, nameVisit, rejectVisit, unnameVisit } from "./actions.js";
import { dayHeading, localDate, secondsBetween, stayLength } from "./times.js";

/** @import { Target } from "./actions.js" */

const LIVENESS = {
  LIVENESS_UNSPECIFIED: "Not checked",
  LIVENESS_REAL: "A real face",
  LIVENESS_SPOOF: "A picture held up to the camera",
  LIVENESS_UNSURE: "Could not be told",
};

/**
 * A page of visits, or of those of one face in a photo.
 * @param {string} gallery
 * @param {VisitQuery} query
 * @param {AbortSignal} signal
 * @param {SoughtFace} [sought]
 */
export function loadVisits(gallery, query, signal, sought) {
  return sought
    ? call("HistoryService/SearchVisits", { gallery, query, ...sought }, { signal })
    : call("HistoryService/ListVisits", { gallery, query }, { signal });
}

/**
 * @param {View} view
 * @param {object} options
 * @param {HTMLElement} options.none Stands in for an empty list.
 * @param {"h2" | "h3"} options.level That of the days' headings.
 * @param {() => unknown} options.changed Called after an admin has changed a visit.
 */
export function visitList(view, { none, level, changed }) {
  const [days, portraitOf] = [el("div", "stack"), visitPortraits(view)];
  none.hidden = true;

  /** @param {[date: string, visits: Visit[]]} day */
  function dayCard(day) {
    const [title, rows] = [el(level), el("ol", "visits card")];
    const showRows = keyedList(
      rows,
      ({ id }) => id,
      (/** @type {Visit} */ visit) => visitRow(view, visit, portraitOf, changed),
    );
    const update = (/** @type {typeof day} */ [date, visits]) => {
      setText(title, dayHeading(date));
      showRows(visits);
    };
    update(day);
    return { element: el("div", "day", title, rows), update };
  }
  const showDays = keyedList(days, ([date]) => date, dayCard);

  /** @param {Visit[]} visits */
  function show(visits) {
    /** @type {Map<string, Visit[]>} */
    const byDay = new Map();
    for (const visit of visits) {
      const date = localDate(visit.startTime);
      byDay.set(date, [...(byDay.get(date) ?? []), visit]);
    }
    showDays([...byDay]);
    none.hidden = visits.length > 0;
  }
  return { element: el("div", "", days, none), show };
}

/**
 * @param {View} view
 * @param {Visit} visit
 * @param {(id: string) => HTMLElement} portraitOf
 * @param {() => unknown} changed
 */
function visitRow(view, visit, portraitOf, changed) {
  const [picture, who, quick] = [el("div", "picture"), el("div", "who"), el("div", "quick")];
  const [start, length] = [
    el("time", { dateTime: visit.startTime }, clock(visit.startTime)),
    el("span", "muted"),
  ];
  const [large, facts, actions] = [el("div"), el("dl", "facts"), el("div", "actions")];
  const details = el(
    "div",
    { className: "details", hidden: true },
    large,
    el("div", "stack", facts, actions),
  );
  const toggle = button("Details", () => open(Boolean(details.hidden)), {
    kind: "bare toggle",
    symbol: "next",
  });
  toggle.ariaExpanded = "false";
  picture.onclick = () => open(Boolean(details.hidden));

  /** Each action is given the visit as it is shown at the time. */
  const act = (/** @type {string} */ label, /** @type {(target: Target) => unknown} */ action, kind = "") =>
    button(label, () => action({ view, visit, portraitOf, changed }), { kind: `small ${kind}` });
  // A visit that is still going on may get a better picture, and then its quality changes.
  /** @type {(quality: number) => Child[]} */
  const drawPortrait = () => [portraitOf(visit.id)];
  const drawPicture = redrawn(picture, drawPortrait);
  const drawLarge = redrawn(large, drawPortrait);
  const drawWho = redrawn(who, identity);
  const drawFacts = redrawn(facts, factsOf);
  const drawQuick = redrawn(quick, (/** @type {VisitOutcome} */ outcome) => [
    view.canEdit && outcome === "VISIT_OUTCOME_KNOWN" && act("Not this person", rejectVisit),
    view.canEdit && outcome === "VISIT_OUTCOME_UNKNOWN" && act("Name", nameVisit),
  ]);
  const drawActions = redrawn(actions, (/** @type {VisitOutcome} */ outcome, /** @type {string} */ group) => {
    const isKnown = outcome === "VISIT_OUTCOME_KNOWN";
    const others = el(
      "a",
      { className: "button small", href: href("history", { group }) },
      "All visits of this face",
    );
    return [
      outcome === "VISIT_OUTCOME_UNKNOWN" && others,
      view.canEdit && isKnown && act("Add to samples", addToSamples),
      view.canEdit && isKnown && act("Remove the name", unnameVisit),
      view.canEdit && act("Erase", eraseVisit, "risky"),
    ];
  });

  /** @param {boolean} isOpen */
  function open(isOpen) {
    [details.hidden, toggle.ariaExpanded] = [!isOpen, String(isOpen)];
    update(visit);
  }

  /** @param {Visit} now */
  function update(now) {
    visit = now;
    const { outcome, subject, subjectId, externalId, suggestion, quality, group } = visit;
    drawPicture(quality);
    drawWho(outcome, { subject, subjectId, externalId }, suggestion);
    drawQuick(outcome);
    setText(length, stayLength(secondsBetween(visit.startTime, visit.endTime)));
    if (details.hidden) return;
    drawLarge(quality);
    drawFacts(visit);
    drawActions(outcome, group);
  }

  update(visit);
  const where = el(
    "div",
    "where",
    named(visit.camera),
    !visit.live && " ",
    !visit.live && badge("plain", "Recording"),
  );
  return {
    element: el("li", "", picture, who, where, el("div", "when", start, " ", length), quick, toggle, details),
    update,
  };
}

/**
 * @param {VisitOutcome} outcome
 * @param {Mention} person
 * @param {Mention} [suggestion]
 */
function identity(outcome, person, suggestion) {
  if (outcome === "VISIT_OUTCOME_SPOOF")
    return [badge("bad", "Spoof"), el("p", "muted", "A picture held up to the camera")];
  if (outcome === "VISIT_OUTCOME_KNOWN" && person.subject) return [el("strong", "", personLink(person))];
  return [badge("warn", "Unknown"), suggestion && el("p", "muted", "Resembles ", personLink(suggestion))];
}

/** @param {Visit} visit */
function factsOf({ startTime, endTime, liveness, quality, live }) {
  return [
    [live ? "Arrived" : "Processed from", `${day(startTime)}, ${clock(startTime)}`],
    [live ? "Last seen" : "Processed until", `${day(endTime)}, ${clock(endTime)}`],
    ["Liveness", LIVENESS[liveness]],
    ["Picture quality", percent(quality)],
  ].map(([label, value]) => el("div", "", el("dt", "muted", label), el("dd", "", value)));
}
