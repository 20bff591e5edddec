// Unknown faces, a card for each, with a field to name it.

import { href } from "../address.js";
import { call, explain } from "../api.js";
import { el, keyedList, named } from "../dom.js";
import { visitPortraits } from "../faces.js";
import { count, moment } from "../format.js";
import { whenSeen } from "../pacing.js";
import { personPicker } from "../people/picker.js";
import { redrawn, refresher } from "../redraw.js";
import { persevere } from "../retries.js";
import { badge, form, notice } from "../widgets.js";
import { enrolVisits } from "./enrolment.js";
import { timeline } from "./timeline.js";
import { shortMoment, spanOf, startedBefore } from "./times.js";
import { loadVisits } from "./visits.js";

const [CARDS_PER_PAGE, FACES_PER_CARD] = [24, 6];

/** @typedef {{picker: ReturnType<typeof personPicker>, unticked: Set<string>}} Draft */

/**
 * What has been typed and unticked for each unknown face. It outlasts the face's card, which a filter or a
 * page turn may take away.
 * @param {View} view
 */
export function strangerDrafts(view) {
  /** @type {Map<string, Draft>} By group. */
  const drafts = new Map();
  view.guard(() => {
    const typed = [...drafts.values()].filter(
      ({ picker: { input } }) => input.isConnected && input.value.trim(),
    ).length;
    return typed
      ? `${count(typed, "name that you typed is", "names that you typed are")} not enrolled yet.`
      : "";
  });
  view.follow((signal) => Promise.all([...drafts.values()].map(({ picker }) => picker.refresh(signal))));
  return (/** @type {string} */ group) => {
    const draft = drafts.get(group) ?? {
      picker: personPicker(view, { label: "Who is this?", allowsNew: true }),
      unticked: new Set(),
    };
    drafts.set(group, draft);
    return draft;
  };
}

/**
 * @param {View} view
 * @param {object} options
 * @param {import("./filters.js").Filters} options.filters
 * @param {import("./timeline.js").Paging} options.paging
 * @param {(group: string) => Draft} options.draftOf
 * @param {HTMLElement} options.none Stands in for an empty list.
 * @param {() => unknown} options.changed
 * @returns {Listing}
 */
export function strangerList(view, { filters, paging, draftOf, none, changed }) {
  const [grid, portraitOf] = [el("div", "strangers"), visitPortraits(view)];
  /** @type {Map<string, ReturnType<typeof strangerCard>>} */
  const cards = new Map();
  const showCards = keyedList(
    grid,
    ({ group }) => group,
    (/** @type {Stranger} */ stranger) => {
      const card = strangerCard({ view, portraitOf, changed }, stranger, filters, draftOf(stranger.group));
      cards.set(stranger.group, card);
      return card;
    },
  );
  none.hidden = true;
  const { controls, footer, refresh } = timeline(view, paging, {
    async load({ pageToken, until }, signal) {
      const { camera, came } = filters;
      const request = {
        gallery: view.gallery,
        ...spanOf(filters),
        camera,
        minVisits: came ? 2 : 1,
        pageSize: CARDS_PER_PAGE,
        pageToken,
      };
      const { strangers, nextPageToken } = await call(
        "HistoryService/ListStrangers",
        startedBefore(request, until),
        { signal },
      );
      return { items: strangers, nextPageToken };
    },
    startOf: ({ lastStartTime }) => lastStartTime,
    show(strangers) {
      showCards(strangers);
      for (const [group, card] of cards) if (card.element.parentNode !== grid) cards.delete(group);
      none.hidden = strangers.length > 0;
    },
  });
  return {
    element: el("div", "", grid, none),
    controls,
    footer,
    refresh,
    follow: async (signal) =>
      void (await Promise.all([...cards.values()].map((card) => card.follow(signal)))),
  };
}

/**
 * @param {Omit<import("./actions.js").Target, "visit">} target
 * @param {Stranger} stranger
 * @param {import("./filters.js").Filters} filters
 * @param {Draft} draft
 */
function strangerCard(target, stranger, filters, { picker, unticked }) {
  const { view, portraitOf } = target;
  const [header, faces, hint, problem] = [el("header"), el("ul", "faces"), el("p", "muted"), notice()];
  const naming =
    view.canEdit && form("naming", enrol, picker.element, el("button", "button primary", "Enrol"));
  const element = el("article", "stranger card", header, faces, hint, problem.element, naming);
  /** @type {Visit[] | undefined} */
  let shown;
  let isSeen = false;

  const drawHeader = redrawn(
    header,
    (/** @type {Stranger} */ { group, visitCount, firstStartTime, lastStartTime }) => {
      const cameBack = Number(visitCount) > 1;
      const { period, from, to, camera } = filters;
      const visits = el(
        "a",
        { href: href("history", { group, period, from, to, camera }) },
        count(visitCount, "visit"),
      );
      const first = cameBack && el("p", "muted", `First seen ${moment(firstStartTime)}`);
      const words = el(
        "div",
        "",
        el("h2", "", "Unknown face · ", visits),
        el("p", "muted", `${cameBack ? "Last seen" : "Seen"} ${moment(lastStartTime)}`),
        first,
      );
      return [words, cameBack && badge("warn", "Came back")];
    },
  );
  const drawHint = redrawn(hint, (/** @type {string} */ name) =>
    name ? ["Resembles ", named(name), ". Look closely before you name it."] : [],
  );

  /** @param {Visit} visit */
  function tile({ id, camera, startTime }) {
    // A face that joins the card later must not be enrolled unseen.
    if (shown) unticked.add(id);
    const tick = el("input", { type: "checkbox", checked: !unticked.has(id) });
    tick.onchange = () => (tick.checked ? unticked.delete(id) : unticked.add(id));
    const parts = [
      portraitOf(id),
      el("span", "", named(camera)),
      el("time", "muted", shortMoment(startTime)),
    ];
    return {
      element: el(
        "li",
        "",
        view.canEdit ? el("label", "ticked-face", tick, ...parts) : el("div", "", ...parts),
      ),
    };
  }
  const showTiles = keyedList(faces, ({ id }) => id, tile);

  const refreshFaces = refresher(
    (signal) => {
      const until = new Date(Date.parse(stranger.lastStartTime) + 1).toISOString();
      const query = {
        ...spanOf(filters),
        camera: filters.camera,
        group: stranger.group,
        pageSize: FACES_PER_CARD,
      };
      return loadVisits(view.gallery, startedBefore(query, until), signal);
    },
    ({ visits }) => {
      showTiles(visits);
      shown = visits;
      drawHint(visits.find(({ suggestion }) => suggestion)?.suggestion?.subject ?? "");
    },
  );
  const loadFaces = () => persevere(view.signal, () => refreshFaces(view.signal));

  async function enrol() {
    // Only faces that the operator has had before their eyes are enrolled.
    const ticked = (shown ?? [])
      .filter(({ id }, index) => !unticked.has(id) && faces.children[index].querySelector("img"))
      .map(({ id }) => id);
    problem.show(ticked.length ? "" : "Tick at least one face whose picture has arrived.");
    if (!ticked.length) return;
    try {
      const choice = await picker.chosen();
      if (!choice) return;
      const followUp = await enrolVisits(target, choice, { ticked, unticked: [...unticked] });
      if (await followUp()) picker.set(undefined);
    } catch (error) {
      problem.show(explain(error));
    }
  }

  /** @param {Stranger} now */
  function update(now) {
    const hasChanged = JSON.stringify(now) !== JSON.stringify(stranger);
    stranger = now;
    drawHeader(now);
    if (hasChanged && isSeen) loadFaces();
  }

  update(stranger);
  whenSeen(element, view.signal, () => {
    isSeen = true;
    return loadFaces();
  });
  /** @param {AbortSignal} signal */
  const follow = async (signal) => isSeen && refreshFaces(signal);
  return { element, update, follow };
}
