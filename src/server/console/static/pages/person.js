// One person: who they are, their samples, visits and corrections.

import { href } from "../address.js";
import { call } from "../api.js";
import { closeDialogs } from "../dialogs.js";
import { el, fill, named } from "../dom.js";
import { personPortrait } from "../faces.js";
import { downloadButton } from "../files/download-button.js";
import { count, day, moment } from "../format.js";
import { pollVisits } from "../history/polling.js";
import { loadVisits, visitList } from "../history/visits.js";
import { icon } from "../icons.js";
import { deletePerson, editPerson, mergePerson } from "../people/dialogs.js";
import { exportPerson } from "../people/export.js";
import { idIn } from "../people/mention.js";
import { correctionList, sampleList } from "../people/samples.js";
import { uploader } from "../people/uploads.js";
import { redrawn, refresher } from "../redraw.js";
import { ignoreUnanswered, isPersonGone } from "../retries.js";
import { button, empty, heading, section } from "../widgets.js";

const LATEST_VISITS = 6;

/** @param {View} outer */
export async function personPage(outer) {
  const person = { gallery: outer.gallery, subjectId: idIn(outer.params.get("id")) };
  if (!person.subjectId) return gone(0);
  const deleted = new AbortController();
  const view = { ...outer, signal: AbortSignal.any([outer.signal, deleted.signal]) };
  const changed = () => refresh(view.signal).catch(ignoreUnanswered);

  const profile = profileOf(view, person, changed);
  const uploads = view.canEdit ? uploader(view, person, changed) : undefined;
  const [samples, corrections] = [sampleList(view, person, changed), correctionList(view, person, changed)];
  const none = el("p", "muted", "No visit of theirs is stored.");
  const { element: visitRows, show: showVisits } = visitList(view, { none, level: "h3", changed });
  const query = { subjectId: person.subjectId, pageSize: LATEST_VISITS };
  const refreshVisits = refresher(
    (signal) => loadVisits(view.gallery, query, signal),
    ({ visits }) => showVisits(visits),
  );
  const allVisits = el(
    "a",
    { className: "button small", href: href("history", { person: person.subjectId }) },
    "All visits",
  );
  const page = el(
    "div",
    "person",
    ...profile.elements,
    section(
      "Samples",
      "The faces by which this person is recognised.",
      [],
      uploads?.element,
      ...samples.elements,
    ),
    section("Latest visits", "", [allVisits], visitRows),
    corrections.element,
  );

  function showGone() {
    if (deleted.signal.aborted) return;
    const unsent = uploads?.unsent() ?? 0;
    deleted.abort();
    closeDialogs();
    fill(page, ...gone(unsent));
  }

  /** @param {unknown} error */
  function noticeDeletion(error) {
    if (!isPersonGone(error)) throw error;
    showGone();
  }

  /** @param {AbortSignal} signal */
  async function refresh(signal) {
    if (deleted.signal.aborted) return;
    const parts = [profile, samples, corrections, uploads].map((part) => part?.refresh(signal));
    await Promise.all([...parts, refreshVisits(signal)]).catch(noticeDeletion);
  }

  await refresh(outer.signal);
  outer.follow(refresh);
  visitRows.prepend(pollVisits(view.signal, (signal) => refreshVisits(signal).catch(noticeDeletion)));
  return [el("a", { className: "back", href: href("people") }, icon("back"), "People"), page];
}

/**
 * The person's name, ids and details, and what an admin can do with them.
 * @param {View} view
 * @param {OfPerson} person
 * @param {() => unknown} changed
 */
function profileOf(view, person, changed) {
  const [picture, name, summary, facts] = [el("div"), el("span"), el("span"), el("dl", "facts card")];
  /** @type {Subject} */
  let current;
  const actions = view.canEdit
    ? [
        downloadButton(view, "Export", (job) => exportPerson(person, job)),
        button("Edit", () => editPerson(view, current, changed), { symbol: "pencil" }),
        button("Merge", () => mergePerson(view, current), { symbol: "people" }),
        button("Delete", () => deletePerson(view, current), { kind: "risky", symbol: "trash" }),
      ]
    : [];
  const drawPicture = redrawn(picture, (/** @type {number} */ sampleCount) => [
    personPortrait(view, { id: person.subjectId, sampleCount }),
  ]);
  const drawName = redrawn(name, (/** @type {string} */ text) => [named(text)]);
  const drawFacts = redrawn(
    facts,
    (/** @type {Subject} */ { id, externalId, createTime, expireTime, metadata }) =>
      [
        ["Id", id],
        ["External id", externalId || "None"],
        ["Added", day(createTime)],
        ["Expires", expireTime ? moment(expireTime) : "Never"],
        ...Object.entries(metadata).sort(([a], [b]) => a.localeCompare(b)),
      ].map(([label, value]) => el("div", "", el("dt", "muted", named(label)), el("dd", "", named(value)))),
  );
  const refresh = refresher(
    (signal) => call("GalleryService/GetSubject", person, { signal }),
    ({ subject }) => {
      current = subject;
      drawPicture(subject.sampleCount);
      drawName(subject.name);
      drawFacts(subject);
      summary.textContent = count(subject.sampleCount, "sample");
    },
  );
  return { elements: [el("div", "profile", picture, heading(name, summary, ...actions)), facts], refresh };
}

/** @param {number} unsent The photos that were still to be added. */
function gone(unsent) {
  const lost = unsent ? ` ${count(unsent, "photo was", "photos were")} not added.` : "";
  const advice = `They have been deleted or merged into someone else, or they are in another gallery.${lost}`;
  const link = el("a", { className: "button", href: href("people") }, "See everyone");
  return [heading("Person", ""), empty("person", "This person is not here", advice, link)];
}
