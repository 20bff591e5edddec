// History: who came to which camera and when, the unknown faces among them, and attendance.

import { href } from "../address.js";
import { call, explain } from "../api.js";
import { el, fill, setText } from "../dom.js";
import { downloadButton } from "../files/download-button.js";
import { moment } from "../format.js";
import { attendanceList } from "../history/attendance.js";
import { filterBar, filterParams, readFilters, visitQuery } from "../history/filters.js";
import { photoSearchButton } from "../history/photo-search.js";
import { pollVisits } from "../history/polling.js";
import { attendanceSheet, visitSheet } from "../history/sheets.js";
import { strangerDrafts, strangerList } from "../history/strangers.js";
import { timeline } from "../history/timeline.js";
import { ageLimit, spanOf, startedBefore } from "../history/times.js";
import { loadVisits, visitList } from "../history/visits.js";
import { latest } from "../pacing.js";
import { pageNumberIn } from "../pager.js";
import { currentPerson } from "../people/lookup.js";
import { refresher } from "../redraw.js";
import { ignoreUnanswered, isPersonGone } from "../retries.js";
import { button, empty, heading, notice, tabs } from "../widgets.js";

/** @import { Filters, ListKind } from "../history/filters.js" */
/** @import { PhotoSearch } from "../history/photo-search.js" */

/** @type {Map<ListKind, string>} */
const LISTS = new Map([
  ["visits", "Visits"],
  ["strangers", "Unknown faces"],
  ["attendance", "Attendance"],
]);
const PAGE_TOKEN = /^\d{1,18}-\d{1,18}$/;
/** Attendance takes the daemon more work than the other lists, so it is asked for less often. */
const ATTENDANCE_POLL_MS = 15_000;

/** @param {View} view */
export async function historyPage(view) {
  const { gallery, params } = view;
  const kind = [...LISTS.keys()].find((key) => key === params.get("view")) ?? "visits";
  const filters = readFilters(params, kind);
  const [reach, navigation, chips, controls, results] = [
    el("span"),
    el("div"),
    el("div", "chips"),
    el("div"),
    el("div", "results"),
  ];
  const [problem, photoProblem, beyondReach, stopped] = [notice(), notice(), notice("plain"), notice("warn")];
  const bar = filterBar(view, kind, filters, applyFilters);
  const [nextSignal, draftOf] = [latest(view.signal), strangerDrafts(view)];
  /** @type {PhotoSearch | undefined} */
  let photoSearch;
  /** @type {HistoryExtent | undefined} */
  let extent;
  /** @type {{listing: Listing, signal: AbortSignal} | undefined} Missing while the filters make no sense. */
  let current;

  /**
   * @param {Record<string, string>} place The page of the list.
   * @param {boolean} [push] The address cannot hold a photo, so Back must not lead into a search by one.
   */
  const remember = (place, push) =>
    view.remember({ ...filterParams(filters, kind), ...place }, { push: push && !photoSearch });
  const changed = () => refreshList().catch(ignoreUnanswered);

  /**
   * @param {View} view Its signal aborts when the filters change.
   * @param {Filters} filters
   * @param {URLSearchParams} place
   * @returns {Listing}
   */
  function makeListing(view, filters, place) {
    const none = nothing(kind, filters, Boolean(photoSearch));
    if (kind === "attendance") {
      const turned = (/** @type {number} */ page) => remember({ page: page > 1 ? String(page) : "" }, true);
      return attendanceList(view, { filters, page: pageNumberIn(place), turned, none });
    }
    const trail = (place.get("after") ?? "").split("_").filter((token) => PAGE_TOKEN.test(token));
    const paging = {
      trail,
      turned: (/** @type {string[]} */ trail) => remember({ after: trail.join("_") }, true),
    };
    if (kind === "strangers") return strangerList(view, { filters, paging, draftOf, none, changed });
    const [{ element, show }, sought] = [
      visitList(view, { none, level: "h2", changed }),
      photoSearch?.sought,
    ];
    const pages = timeline(view, paging, {
      async load({ pageToken, until }, signal) {
        const query = startedBefore({ ...visitQuery(filters), pageToken }, until);
        const { visits, nextPageToken } = await loadVisits(gallery, query, signal, sought);
        return { items: visits, nextPageToken };
      },
      startOf: ({ startTime }) => startTime,
      show,
    });
    return { element, ...pages };
  }

  /**
   * Starts a list for the present filters. The one before goes at once, since it no longer answers them.
   * @param {URLSearchParams} place
   */
  function open(place) {
    const [signal, { since, until }] = [nextSignal(), spanOf(filters)];
    const isBackward = since !== undefined && until !== undefined && since >= until;
    problem.show(isBackward ? "The period ends before it starts." : "");
    current = isBackward
      ? undefined
      : { listing: makeListing({ ...view, signal }, { ...filters }, place), signal };
    fill(controls, current?.listing.controls);
    fill(results, current?.listing.element, current?.listing.footer);
    results.ariaBusy = String(!isBackward);
    drawNavigation();
    drawReach();
    if (!current || photoSearch) return;
    const poll = () => Promise.all([refreshList(), refreshExtent(signal)]);
    results.prepend(pollVisits(signal, poll, kind === "attendance" ? ATTENDANCE_POLL_MS : undefined));
  }

  async function refreshList() {
    if (!current) return;
    const { listing, signal } = current;
    try {
      await listing.refresh(signal);
    } catch (error) {
      // The filters have changed meanwhile, and another list has taken this one's place.
      if (signal.aborted) return;
      if (!isPersonGone(error)) throw error;
      showPersonGone();
    }
    if (current?.listing === listing) problem.show("");
    results.ariaBusy = null;
  }

  function showPersonGone() {
    nextSignal();
    [current, results.ariaBusy] = [undefined, null];
    bar.person.set(undefined);
    const everyone = button("Show everyone", () => drop("person"));
    fill(controls);
    fill(
      results,
      empty(
        "person",
        "This person is not here",
        "They have been deleted, or merged into someone else.",
        everyone,
      ),
    );
  }

  /** Keeps the name in the filter that of the person whose id is in the address. */
  async function refreshPerson() {
    const id = filters.person;
    const person = id ? await currentPerson(gallery, id, view.signal) : undefined;
    if (!id || filters.person !== id) return;
    if (!person) showPersonGone();
    else if (!bar.person.isBeingEdited()) bar.person.set(person);
  }

  function applyFilters() {
    photoProblem.show("");
    remember({});
    open(new URLSearchParams());
    refreshList().catch((error) => {
      problem.show(explain(error));
      results.ariaBusy = null;
    });
  }

  /** @param {"person" | "group"} key */
  function drop(key) {
    filters[key] = "";
    applyFilters();
  }

  /** @param {PhotoSearch} [search] */
  function searchByPhoto(search) {
    photoSearch = search;
    if (search) bar.person.set(undefined);
    if (search) [filters.person, filters.group] = ["", ""];
    applyFilters();
  }

  function drawNavigation() {
    const links = [...LISTS].map(([other, label]) => {
      const carried = readFilters(new URLSearchParams(filterParams(filters, kind)), other);
      return { label, address: href("history", filterParams(carried, other)), current: other === kind };
    });
    fill(navigation, tabs("History", links));
    fill(
      chips,
      photoSearch && chip([photoSearch.picture, "Only visits of this face"], () => searchByPhoto(undefined)),
      filters.group && chip(["Only visits of one unknown face"], () => drop("group")),
    );
  }

  function drawReach() {
    if (!extent) return;
    const { oldestStartTime: oldest, maxAge, recording } = extent;
    const kept = recording ? ` Visits are kept for up to ${ageLimit(parseInt(maxAge))}.` : "";
    setText(reach, `${oldest ? `Reaches back to ${moment(oldest)}.` : "No visit is stored."}${kept}`);
    stopped.show(
      recording
        ? ""
        : "New visits are not being stored. See this gallery’s retention in Settings, and the daemon’s --sightings flag.",
    );
    // An old period that has no visits must not be taken for one in which nobody came.
    const { since } = spanOf(filters);
    const isBeyond =
      oldest &&
      since &&
      Date.parse(since) < Date.parse(oldest) &&
      ["custom", "yesterday", "week", "month"].includes(filters.period);
    beyondReach.show(
      isBeyond
        ? `This period starts before the history does. Nothing is stored from before ${moment(oldest)}.`
        : "",
    );
  }

  const refreshExtent = refresher(
    (signal) => call("HistoryService/DescribeHistory", { gallery }, { signal }),
    (described) => {
      extent = described;
      bar.showCameras(described.cameras);
      drawReach();
    },
  );
  const refresh = () =>
    Promise.all([
      refreshList(),
      refreshExtent(view.signal),
      refreshPerson(),
      current?.listing.follow?.(current.signal),
    ]);

  open(params);
  await refresh();
  view.follow(refresh);
  const sheet = downloadButton(view, "Download CSV", (job) =>
    kind === "visits"
      ? visitSheet(gallery, { ...filters }, photoSearch?.sought, job)
      : attendanceSheet(gallery, { ...filters }, job),
  );
  const actions = [
    kind === "visits" && photoSearchButton(view, searchByPhoto, photoProblem.show),
    kind !== "strangers" && sheet,
  ];
  return [
    heading("History", reach, ...actions),
    stopped.element,
    el("div", "history-bar", navigation, controls),
    bar.element,
    chips,
    problem.element,
    photoProblem.element,
    beyondReach.element,
    results,
  ];
}

/**
 * A filter that has no control of its own.
 * @param {Child[]} words
 * @param {() => unknown} remove
 */
function chip(words, remove) {
  return el("div", "chip", ...words, button("Remove this filter", remove, { kind: "bare", symbol: "close" }));
}

/**
 * What stands in for an empty list.
 * @param {ListKind} kind
 * @param {Filters} filters
 * @param {boolean} byPhoto
 */
function nothing(kind, { period, ...others }, byPhoto) {
  const widen = "Try a longer period, or fewer filters.";
  if (kind === "attendance") return empty("people", "Nobody was recognised in this period", widen);
  if (byPhoto)
    return empty(
      "search",
      "No visit of this face was found",
      "A poor picture can be missed, so this is no proof that they did not come.",
    );
  if (period !== "all" || Object.values(others).some(Boolean)) {
    return empty("search", kind === "visits" ? "No visit matches" : "No unknown face matches", widen);
  }
  const link = el("a", { className: "button", href: href("live") }, "Check the cameras");
  return kind === "visits"
    ? empty(
        "face",
        "No visits yet",
        "Whoever passes a camera appears here, with the time and their best picture.",
        link,
      )
    : empty(
        "face",
        "No unknown faces",
        "Walk past a camera. Your face will appear here, ready to be named.",
        link,
      );
}
