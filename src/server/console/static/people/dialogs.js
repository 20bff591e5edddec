// Adding, editing, merging and deleting a person.

import { go, href } from "../address.js";
import { ApiError, explain, isAbort } from "../api.js";
import { ask } from "../dialogs.js";
import { el, fill, named } from "../dom.js";
import { personPortrait } from "../faces.js";
import { count } from "../format.js";
import { localTime } from "../history/times.js";
import { latest, whenTyped } from "../pacing.js";
import { change } from "../retries.js";
import { badge, button, field, notice, toast } from "../widgets.js";
import { lookUp } from "./lookup.js";
import { fullName, personLink } from "./mention.js";
import { personPicker } from "./picker.js";

const EXTERNAL_ID_HINT = "Optional. An employee number or the like. It lets two people share a name.";

/** @param {string} value */
const textInput = (value, more = {}) => el("input", { value, autocomplete: "off", dir: "auto", ...more });

/** @param {View} view */
export function addPerson({ gallery, signal }) {
  const [name, externalId] = [textInput("", { required: true }), textInput("")];
  const [status, nextSignal] = [el("p", { className: "picker-status", role: "status" }), latest(signal)];
  const describe = async () => {
    const [text, signal] = [name.value.trim(), nextSignal()];
    if (!text) return fill(status);
    const [person] = (await lookUp(gallery, text, signal)).exact;
    if (!person)
      return fill(status, badge("warn", "New person"), " ", el("span", "", "Nobody has this name yet."));
    const link = personLink({ subject: person.name, subjectId: person.id, externalId: person.externalId });
    const advice = " is enrolled. Another person of this name needs an external id.";
    fill(status, badge("good", "Already enrolled"), " ", el("span", "", link, advice));
  };
  whenTyped(name, () => describe().catch((error) => isAbort(error) || fill(status, explain(error))));
  const body = el(
    "div",
    "stack",
    field("Name", name),
    status,
    field("External id", externalId, EXTERNAL_ID_HINT),
  );
  return ask({ title: ["Add a person"], body, verb: "Add" }, async () => {
    const request = { gallery, subject: name.value, externalId: externalId.value.trim() };
    const { subject } = await change("GalleryService/CreateSubject", request);
    go(href("person", { id: subject.id }));
  });
}

/**
 * Only what the operator changes is sent, so that another admin's change to the rest stands.
 * @param {View} view
 * @param {Subject} person
 * @param {() => unknown} changed
 */
export function editPerson({ gallery }, person, changed) {
  const [name, externalId] = [textInput(person.name, { required: true }), textInput(person.externalId)];
  const oldExpiry = person.expireTime ? localTime(person.expireTime).slice(0, 16) : "";
  const expiry = el("input", { type: "datetime-local", value: oldExpiry, max: "9999-12-30T00:00" });
  const details = detailFields(person.metadata);
  const body = el(
    "div",
    "stack",
    field("Name", name),
    field("External id", externalId, EXTERNAL_ID_HINT),
    field("Expiry", expiry, "Optional. At this time the person is erased for good, with their visits."),
    details.element,
  );
  return ask({ title: ["Edit this person"], body, verb: "Save" }, async () => {
    /** @type {SubjectChange} */
    const edit = { metadata: details.changes() };
    if (name.value !== person.name) edit.newName = name.value;
    if (externalId.value !== person.externalId) edit.newExternalId = externalId.value.trim();
    if (expiry.value !== oldExpiry) {
      if (expiry.value) edit.expireTime = new Date(expiry.value).toISOString();
      else edit.neverExpire = true;
    }
    await change("GalleryService/UpdateSubject", { gallery, subjectId: person.id, ...edit });
    await changed();
  });
}

/**
 * A row for each entry of a person's metadata.
 * @param {Record<string, string>} metadata
 */
function detailFields(metadata) {
  const rows = el("div", "detail-fields");
  /** @type {Set<{key: HTMLInputElement, value: HTMLInputElement}>} */
  const entries = new Set();
  const addRow = (keyText = "", valueText = "") => {
    const key = textInput(keyText, {
      ariaLabel: "Label of the detail",
      placeholder: "Label",
      required: true,
    });
    const value = textInput(valueText, { ariaLabel: "Value of the detail", placeholder: "Value" });
    const entry = { key, value };
    const remove = () => {
      entries.delete(entry);
      row.remove();
    };
    const row = el(
      "div",
      "",
      key,
      value,
      button("Remove this detail", remove, { kind: "bare", symbol: "trash" }),
    );
    // A field drops the line breaks of its value, so what it shows at first is what counts as unchanged.
    [key.defaultValue, value.defaultValue] = [key.value, value.value];
    entries.add(entry);
    rows.append(row);
    return key;
  };
  Object.entries(metadata).forEach(([key, value]) => addRow(key, value));
  const more = button("Add a detail", () => addRow().focus(), { kind: "small", symbol: "add" });

  /** The entries to set. An empty value removes its key. */
  function changes() {
    const changed = new Map(Object.keys(metadata).map((key) => [key, ""]));
    for (const { key, value } of entries) {
      if (key.value === key.defaultValue && value.value === value.defaultValue) changed.delete(key.value);
      else changed.set(key.value.trim(), value.value);
    }
    return Object.fromEntries(changed);
  }
  return { element: el("fieldset", "", el("legend", "", "Details"), rows, more), changes };
}

/**
 * @param {View} view
 * @param {Subject} person
 */
export function mergePerson(view, person) {
  const picker = personPicker(view, { label: "The person who stays" });
  const effect =
    "Their samples, corrections and visits go to the person whom you choose, who keeps their own name. " +
    "This cannot be undone.";
  const [unlike, sure] = [notice("warn"), el("input", { type: "checkbox" })];
  const insist = el(
    "label",
    { className: "check", hidden: true },
    sure,
    "They are one person: merge them anyway",
  );
  /** The person whom the operator has been warned about. */
  let doubted = "";
  const body = el("div", "stack", introduction(view, person, effect), picker.element, unlike.element, insist);
  const title = ["Merge ", named(person.name), " into someone else?"];
  return ask({ title, body, verb: "Merge", danger: true }, async () => {
    const into = (await picker.chosen())?.person;
    if (!into) return false;
    const force = sure.checked && doubted === into.id;
    try {
      await change("GalleryService/MergeSubjects", {
        gallery: view.gallery,
        subjectId: person.id,
        intoSubjectId: into.id,
        force,
      });
    } catch (error) {
      if (!(error instanceof ApiError) || error.reason !== "ERROR_REASON_UNLIKE_SUBJECTS") throw error;
      unlike.show("These two do not look like one person.");
      [doubted, insist.hidden, sure.checked] = [into.id, false, false];
      return false;
    }
    toast("good", "The two were merged.");
    go(href("person", { id: into.id }), { replace: true });
  });
}

/**
 * @param {View} view
 * @param {Subject} person
 */
export function deletePerson(view, person) {
  const effect = `Their name, their ${count(person.sampleCount, "sample")} and their visits are erased for good.`;
  const title = ["Delete ", ...fullName(person.name, person.externalId), "?"];
  return ask({ title, body: introduction(view, person, effect), verb: "Delete", danger: true }, async () => {
    await change("GalleryService/DeleteSubject", { gallery: view.gallery, subjectId: person.id });
    toast("good", "The person was deleted.");
    go(href("people"), { replace: true });
  });
}

/**
 * @param {View} view
 * @param {Subject} person
 * @param {string} text
 */
function introduction(view, person, text) {
  return el("div", "beside", personPortrait(view, person), el("p", "muted", text));
}
