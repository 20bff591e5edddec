// When each person was first and last seen on each day.

import { href } from "../address.js";
import { call } from "../api.js";
import { el } from "../dom.js";
import { clock, count, day, number } from "../format.js";
import { pager } from "../pager.js";
import { personLink } from "../people/mention.js";
import { redrawn, refresher } from "../redraw.js";
import { pages } from "../retries.js";
import { table } from "../widgets.js";
import { TIME_ZONE, localDate, secondsBetween, spanOf, stayLength } from "./times.js";

const ROWS_PER_PAGE = 100;
const HEADINGS = ["Person", "Day", "First seen", "Last seen", "Span", "Visits"];

/**
 * Yields the daemon's pages of attendance, from the earliest day.
 * @param {string} gallery
 * @param {import("./filters.js").Filters} filters
 * @param {AbortSignal} signal
 * @param {import("../files/download-button.js").Job["fetch"]} fetch
 */
export async function* attendancePages(gallery, filters, signal, fetch = (load) => load()) {
  const { oldestStartTime } = await fetch(() =>
    call("HistoryService/DescribeHistory", { gallery }, { signal }),
  );
  if (!oldestStartTime) return;
  // No day is asked for that can have no visit.
  const { since = oldestStartTime, until } = spanOf(filters);
  const firstDay = localDate(Math.max(Date.parse(since), Date.parse(oldestStartTime)));
  const lastDay = localDate(Math.min(until ? Date.parse(until) - 1 : Infinity, Date.now()));
  if (firstDay > lastDay) return;
  const request = {
    gallery,
    timeZone: TIME_ZONE,
    firstDay,
    lastDay,
    camera: filters.camera,
    subjectId: filters.person || undefined,
  };
  yield* pages((pageToken) =>
    fetch(() => call("HistoryService/ListAttendance", { ...request, pageToken }, { signal })),
  );
}

/**
 * @param {View} view
 * @param {object} options
 * @param {import("./filters.js").Filters} options.filters
 * @param {number} options.page Counted from one.
 * @param {(page: number) => void} options.turned
 * @param {HTMLElement} options.none Stands in for an empty list.
 * @returns {Listing}
 */
export function attendanceList(view, { filters, page, turned, none }) {
  const sheet = el("div", "attendance");
  const note = el(
    "p",
    "muted",
    `Days and times are those of ${TIME_ZONE}. A span runs from first to last seen, whatever lay between.`,
  );
  const draw = redrawn(sheet, (/** @type {Attendance[]} */ rows) =>
    rows.length
      ? [
          el(
            "div",
            "card",
            table(
              HEADINGS,
              rows.map((row) => cells(row, filters.camera)),
            ),
          ),
          note,
        ]
      : [],
  );
  const controls = pager((step) => {
    turned((page += step));
    return refresh(view.signal);
  });
  none.hidden = true;

  /** @param {AbortSignal} signal */
  async function load(signal) {
    const [start, end] = [(page - 1) * ROWS_PER_PAGE, page * ROWS_PER_PAGE];
    /** @type {Attendance[]} */
    let all = [];
    for await (const { rows } of attendancePages(view.gallery, filters, signal)) {
      all = all.concat(rows);
      if (all.length > end) break;
    }
    return { start, rows: all.slice(start, end), hasMore: all.length > end };
  }

  const refresh = refresher(load, ({ start, rows, hasMore }) => {
    draw(rows);
    none.hidden = rows.length > 0;
    controls.show(
      rows.length ? `${number(start + 1)}–${number(start + rows.length)}` : "",
      start > 0,
      hasMore,
    );
  });
  return { element: el("div", "", sheet, none), controls: controls.above, footer: controls.below, refresh };
}

/**
 * @param {Attendance} row
 * @param {string} camera
 */
function cells(row, camera) {
  const { date, firstSeen, lastSeen, subjectId, visitCount } = row;
  const visits = href("history", { person: subjectId, camera, period: "custom", from: date, to: date });
  return [
    el("strong", "", personLink(row)),
    el("time", "", day(`${date}T12:00`)),
    el("time", "", clock(firstSeen)),
    el("time", "", clock(lastSeen)),
    stayLength(secondsBetween(firstSeen, lastSeen)),
    el("a", { href: visits }, count(visitCount, "visit")),
  ];
}
