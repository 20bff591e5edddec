// The History page's lists as CSV files, with every row that the filters leave.

import { BYTE_ORDER_MARK, csvLines } from "../files/csv.js";
import { count } from "../format.js";
import { pages } from "../retries.js";
import { attendancePages } from "./attendance.js";
import { visitQuery } from "./filters.js";
import { TIME_ZONE, localDate, localTime, secondsBetween } from "./times.js";
import { loadVisits } from "./visits.js";
import { livenessWord, outcomeWord } from "./words.js";

/** @import { Job } from "../files/download-button.js" */
/** @import { Filters } from "./filters.js" */

/** The daemon's limit on a page of visits. */
const VISITS_PER_CALL = 1000;

/** @param {string} time Spreadsheets read it as a date and time in this form. */
const sheetTime = (time) => localTime(time).replace("T", " ");

/** @type {Record<string, (row: Mention) => string>} */
const PERSON_COLUMNS = {
  person: ({ subject }) => subject,
  person_id: ({ subject, subjectId }) => subject && subjectId,
  external_id: ({ externalId }) => externalId,
};

/** @type {Record<string, (visit: Visit) => string | number>} */
const VISIT_COLUMNS = {
  start: ({ startTime }) => sheetTime(startTime),
  end: ({ endTime }) => sheetTime(endTime),
  seconds: ({ startTime, endTime }) => secondsBetween(startTime, endTime),
  camera: ({ camera }) => camera,
  outcome: ({ outcome }) => outcomeWord(outcome),
  ...PERSON_COLUMNS,
  group: ({ group }) => (group === "0" ? "" : group),
  liveness: ({ liveness }) => livenessWord(liveness),
  source: ({ live }) => (live ? "live" : "recording"),
  id: ({ id }) => id,
  time_zone: () => TIME_ZONE,
};

/** @type {Record<string, (row: Attendance) => string | number>} */
const ATTENDANCE_COLUMNS = {
  date: ({ date }) => date,
  ...PERSON_COLUMNS,
  first_seen: ({ firstSeen }) => sheetTime(firstSeen),
  last_seen: ({ lastSeen }) => sheetTime(lastSeen),
  visits: ({ visitCount }) => Number(visitCount),
  time_zone: () => TIME_ZONE,
};

/**
 * @param {string} gallery
 * @param {Filters} filters
 * @param {SoughtFace | undefined} sought
 * @param {Job} job
 */
export function visitSheet(gallery, filters, sought, job) {
  const query = { ...visitQuery(filters), pageSize: VISITS_PER_CALL };
  const all = pages((pageToken) =>
    job.fetch(() => loadVisits(gallery, { ...query, pageToken }, job.signal, sought)),
  );
  return sheet("visits", VISIT_COLUMNS, all, ({ visits }) => visits, job);
}

/**
 * @param {string} gallery
 * @param {Filters} filters
 * @param {Job} job
 */
export function attendanceSheet(gallery, filters, job) {
  const all = attendancePages(gallery, filters, job.signal, job.fetch);
  return sheet("attendance", ATTENDANCE_COLUMNS, all, ({ rows }) => rows, job);
}

/**
 * @template Page, Row
 * @param {string} title
 * @param {Record<string, (row: Row) => string | number>} columns
 * @param {AsyncIterable<Page>} all
 * @param {(page: Page) => Row[]} rowsOf
 * @param {Job} job
 */
async function sheet(title, columns, all, rowsOf, { report }) {
  const parts = [new Blob([BYTE_ORDER_MARK, csvLines([Object.keys(columns)])])];
  let written = 0;
  for await (const page of all) {
    const rows = rowsOf(page).map((row) => Object.values(columns).map((cell) => cell(row)));
    parts.push(new Blob([csvLines(rows)]));
    report(`${count((written += rows.length), "row")} so far…`);
  }
  return { name: `${title}-${localDate(new Date())}.csv`, content: new Blob(parts, { type: "text/csv" }) };
}
