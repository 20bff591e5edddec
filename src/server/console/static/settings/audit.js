// The audit log: which token changed what, and when.

import { href } from "../address.js";
import { call, sentence } from "../api.js";
import { el, named } from "../dom.js";
import { clock, day } from "../format.js";
import { currentPerson } from "../people/lookup.js";
import { fullName } from "../people/mention.js";
import { section, table } from "../widgets.js";

const PAGE_SIZE = 25;
/** @type {Record<string, string>} An action that is not here is shown by its stored name. */
const ACTIONS = {
  "create-gallery": "Created a gallery",
  "delete-gallery": "Deleted a gallery",
  "refit-gallery": "Refitted a gallery",
  "upgrade-gallery": "Moved people to the new network",
  "set-stranger-rate": "Changed the stranger rate",
  "set-retention": "Changed how visits are kept",
  "create-subject": "Added a person",
  "rename-subject": "Renamed a person",
  "update-subject": "Edited a person",
  "merge-subjects": "Merged two people",
  "delete-subject": "Deleted a person",
  enroll: "Added samples",
  "delete-sample": "Deleted a sample",
  "reject-sighting": "Took a name back from a face",
  "undo-correction": "Undid a correction",
  "name-visits": "Changed the name of visits",
  "delete-visits": "Deleted visits",
  "add-camera": "Added a camera",
  "update-camera": "Changed a camera",
  "remove-camera": "Removed a camera",
  "create-token": "Created a token",
  "revoke-token": "Revoked a token",
  restore: "Restored a backup",
};

/** @param {View} view */
export async function auditLog({ params, signal, follow }) {
  const pageToken = params.get("page") ?? "";
  const list = el("div", "flush");
  const newest = el("a", { className: "button small", href: href("settings", { part: "audit" }) }, "Newest");
  const older = el("a", "button small", "Older");

  async function reload() {
    const request = { pageSize: PAGE_SIZE, pageToken };
    const { entries, nextPageToken } = await call("AccessService/ListAuditEntries", request, { signal });
    const findPerson = personFinder(signal);
    const rows = await Promise.all(entries.map((entry) => auditRow(entry, findPerson)));
    list.replaceChildren(table(["Change", "Concerns", "By", "When"], rows));
    older.href = href("settings", { part: "audit", page: nextPageToken });
    older.hidden = !nextPageToken;
  }
  await reload();
  follow(reload);
  const summary = "Every change, the latest first. It holds no names of people: those shown are today's.";
  return section("Audit log", summary, [pageToken && newest, older], list);
}

/**
 * @param {AuditEntry} entry
 * @param {ReturnType<typeof personFinder>} findPerson
 */
async function auditRow(entry, findPerson) {
  const { time, actor, action, target, subjectId } = entry;
  // An upgrade's id only marks how far it has come.
  const isOfPerson = subjectId !== "0" && action !== "upgrade-gallery";
  const person = isOfPerson && (await findPerson(entry));
  const link =
    person &&
    el(
      "a",
      { href: href("person", { gallery: target, id: subjectId }) },
      ...fullName(person.name, person.externalId),
    );
  return [
    el("strong", "change", ACTIONS[action] ?? sentence(action.replaceAll("-", " "))),
    isOfPerson
      ? el("div", "", link || "No longer enrolled", el("p", "hint", "Gallery: ", named(target)))
      : named(target),
    named(actor),
    el("time", { dateTime: time }, `${day(time)}, ${clock(time)}`),
  ];
}

/**
 * Looks up an entry's person as they are now, once for each.
 * @param {AbortSignal} signal
 */
function personFinder(signal) {
  /** @type {Map<string, ReturnType<typeof currentPerson>>} */
  const people = new Map();
  return (/** @type {AuditEntry} */ { target, subjectId }) => {
    if (!people.has(subjectId)) people.set(subjectId, currentPerson(target, subjectId, signal));
    return people.get(subjectId);
  };
}
