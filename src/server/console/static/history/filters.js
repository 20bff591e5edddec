// What the History page is asked to show: in the address, and as a row of controls.

import { el, fill } from "../dom.js";
import { idIn } from "../people/mention.js";
import { personPicker } from "../people/picker.js";
import { field, select } from "../widgets.js";
import { PERIODS, localDate, spanOf } from "./times.js";
import { outcomeOf } from "./words.js";

const OUTCOMES = new Map([
  ["", "Any outcome"],
  ["known", "Named"],
  ["unknown", "Unknown"],
  ["spoof", "Spoof"],
]);
const COMINGS = new Map([
  ["", "Every unknown face"],
  ["again", "Only those who came back"],
]);

/** @typedef {"visits" | "strangers" | "attendance"} ListKind */
/** @typedef {ReturnType<typeof readFilters>} Filters */

/**
 * The filters in an address. Whatever a list has no control for is left out, so that none can act unseen.
 * @param {URLSearchParams} params
 * @param {ListKind} kind
 */
export function readFilters(params, kind) {
  const oneOf = (/** @type {string} */ key, /** @type {Map<string, string>} */ choices) =>
    choices.has(params.get(key) ?? "") ? (params.get(key) ?? "") : "";
  const period = oneOf("period", periodsOf(kind)) || usualPeriod(kind);
  const end = (/** @type {string} */ key, /** @type {string} */ timeOfDay) => {
    const text = period === "custom" ? (params.get(key) ?? "") : "";
    return kind === "attendance" ? text.slice(0, 10) : text.length === 10 ? `${text}T${timeOfDay}` : text;
  };
  return {
    period,
    from: end("from", "00:00"),
    to: end("to", "23:59"),
    camera: params.get("camera") ?? "",
    person: kind === "strangers" ? "" : idIn(params.get("person")),
    outcome: kind === "visits" ? oneOf("outcome", OUTCOMES) : "",
    group: kind === "visits" ? idIn(params.get("group")) : "",
    came: kind === "strangers" ? oneOf("came", COMINGS) : "",
  };
}

/**
 * The filters as an address has them.
 * @param {Filters} filters
 * @param {ListKind} kind
 */
export function filterParams(filters, kind) {
  return {
    view: kind === "visits" ? "" : kind,
    ...filters,
    period: filters.period === usualPeriod(kind) ? "" : filters.period,
  };
}

/**
 * The filters as the daemon takes them, at this moment.
 * @param {Filters} filters
 * @returns {VisitQuery}
 */
export function visitQuery(filters) {
  const { camera, person, outcome, group } = filters;
  return {
    ...spanOf(filters),
    camera,
    subjectId: person || undefined,
    outcome: outcome ? outcomeOf(outcome) : undefined,
    group: group || undefined,
  };
}

/** @param {ListKind} kind */
const usualPeriod = (kind) => (kind === "attendance" ? "today" : "all");
/** @param {ListKind} kind Attendance goes by whole days. */
const periodsOf = (kind) => new Map([...PERIODS].filter(([key]) => kind !== "attendance" || key !== "hour"));

/**
 * @param {View} view
 * @param {ListKind} kind
 * @param {Filters} filters The controls write to this.
 * @param {() => unknown} changed
 */
export function filterBar(view, kind, filters, changed) {
  /**
   * @template {HTMLInputElement | HTMLSelectElement} Control
   * @param {keyof Filters} key
   * @param {Control} control
   */
  const bound = (key, control) => {
    control.value = filters[key];
    control.addEventListener("change", () => {
      filters[key] = control.value;
      if (key === "period") showEnds();
      changed();
    });
    return control;
  };
  const type = kind === "attendance" ? "date" : "datetime-local";
  const [from, to] = [bound("from", el("input", { type })), bound("to", el("input", { type }))];
  const ends = [field("From", from), field("To", to)];
  ends.forEach((end) => (end.hidden = filters.period !== "custom"));

  function showEnds() {
    const [isCustom, today] = [filters.period === "custom", localDate(new Date())];
    const wholeDay = type === "date" ? [today, today] : [`${today}T00:00`, `${today}T23:59`];
    [filters.from, filters.to] = [from.value, to.value] = isCustom ? wholeDay : ["", ""];
    ends.forEach((end) => (end.hidden = !isCustom));
  }

  const camera = bound("camera", select([], ""));
  let listed = "";
  /** @param {string[]} cameras Those that have a visit. */
  function showCameras(cameras) {
    const ids = [...new Set([...cameras, filters.camera])].filter(Boolean).sort((a, b) => a.localeCompare(b));
    if (JSON.stringify(ids) === listed) return;
    listed = JSON.stringify(ids);
    fill(
      camera,
      el("option", { value: "" }, "Any camera"),
      ...ids.map((id) => el("option", { value: id }, id)),
    );
    camera.value = filters.camera;
  }
  showCameras([]);

  const person = personPicker(view, {
    label: "Person",
    placeholder: "Anyone",
    picked: (chosen) => {
      if (filters.person === (chosen?.id ?? "")) return;
      filters.person = chosen?.id ?? "";
      changed();
    },
  });
  const element = el(
    "div",
    { className: "filters", role: "group", ariaLabel: "Filters" },
    field("Period", bound("period", select([...periodsOf(kind)], ""))),
    ...ends,
    field("Camera", camera),
    kind !== "strangers" && el("div", "field", el("span", { ariaHidden: "true" }, "Person"), person.element),
    kind === "visits" && field("Outcome", bound("outcome", select([...OUTCOMES], ""))),
    kind === "strangers" && field("Show", bound("came", select([...COMINGS], ""))),
  );
  return { element, showCameras, person };
}
