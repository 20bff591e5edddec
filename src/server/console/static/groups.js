// The sightings of one face, with what an operator can do about them.

import { href } from "./address.js";
import { call } from "./api.js";
import { ask } from "./dialogs.js";
import { el, fill, named } from "./dom.js";
import { portrait } from "./faces.js";
import { clock, count, percent } from "./format.js";
import { latest, whenSeen, whenTyped } from "./pacing.js";
import { describe, isAdded, isConflict, isRepeat } from "./verdicts.js";
import { badge, button, form, toast } from "./widgets.js";

/** Sightings shown at first, and added by each "Show more". */
const BATCH = 12;
/** The daemon's limit on one enrolment. */
const MOST_ENROLLED = 128;
const SUGGESTIONS = 8;

/**
 * @param {View} view
 * @param {SightingGroup} group
 * @param {() => Promise<void>} changed
 */
export function groupCard(view, { subject, sightings }, changed) {
  const { gallery, canEdit, signal } = view;
  /** @type {Map<string, {sighting: Sighting, tile: HTMLElement}>} */
  const shown = new Map();
  const [list, summary] = [el("ul", "sightings"), el("p", "muted")];
  const more = button("Show more", () => loadCrops(extend()), { kind: "small" });
  const title = subject
    ? el("a", { href: href("person", { name: subject }) }, named(subject))
    : "Unknown face";
  // Only faces that the operator has had before their eyes are enrolled.
  const ticked = () =>
    [...shown.values()]
      .filter(({ sighting, tile }) => sighting.crop && tile.querySelector(":checked"))
      .map(({ sighting }) => sighting);
  const element = el(
    "article",
    "group card",
    el("header", "", el("h2", "clip", title), summary),
    list,
    more,
    canEdit && !subject && nameForm(view, (name) => enrol(view, name, ticked(), changed)),
  );

  function summarise() {
    summary.textContent = count(sightings.length, "sighting");
    more.hidden = shown.size >= Math.min(sightings.length, MOST_ENROLLED);
  }

  function extend() {
    const batch = sightings.slice(shown.size, Math.min(shown.size + BATCH, MOST_ENROLLED));
    for (const sighting of batch) {
      shown.set(sighting.id, {
        sighting,
        tile: list.appendChild(sightingTile(view, subject, sighting, changed)),
      });
    }
    summarise();
    return batch.map(({ id }) => id);
  }

  /** @param {string[]} sightingIds */
  async function loadCrops(sightingIds) {
    const request = { gallery, crops: true, sightingIds };
    const { groups } = await call("SightingsService/ListSightings", request, { signal });
    for (const { id, crop } of groups.flatMap((group) => group.sightings)) {
      const entry = shown.get(id);
      entry?.tile.querySelector(".portrait")?.replaceWith(portrait((entry.sighting.crop = crop)));
    }
  }

  /** @param {string} id Of a sighting that is no longer in this group. */
  function drop(id) {
    sightings = sightings.filter((sighting) => sighting.id !== id);
    shown.get(id)?.tile.remove();
    shown.delete(id);
    summarise();
    if (!sightings.length) element.remove();
  }

  const first = extend();
  whenSeen(element, signal, () => loadCrops(first));
  return { element, drop };
}

/**
 * @param {View} view
 * @param {string} subject
 * @param {Sighting} sighting
 * @param {() => Promise<void>} changed
 */
function sightingTile(view, subject, sighting, changed) {
  const { camera, time, quality } = sighting;
  const title = `${camera}, ${clock(time)}, quality ${percent(quality)}`;
  const caption = [el("span", "clip", named(camera)), el("time", "muted", clock(time))];
  if (sighting.liveness === "LIVENESS_SPOOF") {
    return el("li", { title }, portrait(), ...caption, badge("bad", "Spoof"));
  }
  if (!view.canEdit) return el("li", { title }, portrait(), ...caption);
  if (!subject) {
    const tick = el("input", { type: "checkbox", checked: true });
    return el("li", { title }, el("label", "", tick, portrait(), ...caption));
  }
  const add = () => enrol(view, subject, [sighting], changed);
  const actions = [
    button("Add to samples", add, { kind: "bare", symbol: "add" }),
    button("Not this person", () => reject(view, subject, sighting, changed), { kind: "small" }),
  ];
  return el("li", { title }, portrait(), ...caption, ...actions);
}

/**
 * Takes a new name, or suggests those of enrolled people.
 * @param {View} view
 * @param {(name: string) => unknown} submit
 */
function nameForm({ gallery, signal }, submit) {
  const names = el("datalist", { id: `names-${Math.random()}` });
  const placeholder = "Who is this?";
  const input = el("input", { placeholder, ariaLabel: placeholder, required: true, autocomplete: "off" });
  input.setAttribute("list", names.id);
  const nextSignal = latest(signal);
  const suggest = async () => {
    const request = { gallery, query: input.value, pageSize: SUGGESTIONS };
    const { subjects } = await call("GalleryService/ListSubjects", request, { signal: nextSignal() });
    fill(names, ...subjects.map(({ name }) => el("option", { value: name })));
  };
  input.addEventListener("focus", suggest, { once: true });
  whenTyped(input, suggest);
  return form("naming", () => submit(input.value), input, names, el("button", "button primary", "Enrol"));
}

/**
 * @param {View} view
 * @param {string} name
 * @param {Sighting[]} sightings
 * @param {() => Promise<void>} changed
 */
async function enrol({ gallery }, name, sightings, changed) {
  if (!sightings.length) return toast("bad", "Tick at least one face.");
  const send = async (/** @type {Sighting[]} */ chosen, /** @type {boolean} */ force) => {
    const request = { gallery, subject: name, sightingIds: chosen.map(({ id }) => id), force };
    const { subject, verdicts } = await call("SightingsService/EnrollSightings", request);
    const added = verdicts.filter(isAdded).length;
    if (added) toast("good", `Added ${count(added, "sample")} to `, named(name), ".");
    else if (verdicts.every(isRepeat)) toast("good", named(name), " has such a sample already.");
    if (subject) await changed();
    return verdicts.map((verdict, index) => ({ verdict, sighting: chosen[index] }));
  };
  const results = await send(sightings, false);
  const refused = results.filter(({ verdict }) => !isAdded(verdict) && !isRepeat(verdict));
  const conflicts = refused.filter(({ verdict }) => isConflict(verdict)).map(({ sighting }) => sighting);
  if (!refused.length) return;
  const rows = refused.map(({ verdict, sighting }) =>
    el("li", "", portrait(sighting.crop), describe(verdict)),
  );
  const question = {
    title: [`${count(refused.length, "sighting was", "sightings were")} not added`],
    body: el("ul", "verdicts", ...rows),
    verb: conflicts.length ? `Add ${count(conflicts.length, "look-alike")} anyway` : undefined,
  };
  await ask(question, () => send(conflicts, true));
}

/**
 * @param {View} view
 * @param {string} subject
 * @param {Sighting} sighting
 * @param {() => Promise<void>} changed
 */
function reject({ gallery }, subject, { id, crop }, changed) {
  const effect =
    "This face will not be given that name again, and is taken out of the samples if it is among them. " +
    "Its picture is stored until you undo this on the person's page.";
  const body = el("div", "beside", portrait(crop), el("p", "muted", effect));
  return ask(
    { title: ["This is not ", named(subject), "?"], body, verb: "Not this person", danger: true },
    async () => {
      await call("SightingsService/RejectSighting", { gallery, sightingId: id, subject });
      toast("good", "Corrected. The face is now among the unknown ones.");
      await changed();
    },
  );
}
