// Periods and lengths of time, in the browser's time zone.

import { count } from "../format.js";

export const TIME_ZONE = Intl.DateTimeFormat().resolvedOptions().timeZone;
const [MINUTE, HOUR, DAY] = [60, 3600, 86_400];
/** A date, and perhaps a time of day, as a date field gives them. */
const FIELD_VALUE = /^\d{4}-\d\d-\d\d(T\d\d:\d\d)?$/;

/** The periods that can be chosen, with their labels. */
export const PERIODS = new Map([
  ["all", "Any time"],
  ["hour", "Last hour"],
  ["today", "Today"],
  ["yesterday", "Yesterday"],
  ["week", "Last 7 days"],
  ["month", "Last 30 days"],
  ["custom", "Between…"],
]);

/**
 * The span of a period at this moment. A custom one includes the whole of its last day or minute.
 * @param {{period: string, from: string, to: string}} choice
 * @returns {Span}
 */
export function spanOf({ period, from, to }, now = new Date()) {
  // Days are counted on the calendar, since some have 23 or 25 hours.
  const midnight = (/** @type {number} */ days, of = now) =>
    new Date(of.getFullYear(), of.getMonth(), of.getDate() + days).toISOString();
  if (period === "hour") return { since: new Date(now.getTime() - HOUR * 1000).toISOString() };
  if (period === "today") return { since: midnight(0) };
  if (period === "yesterday") return { since: midnight(-1), until: midnight(0) };
  if (period === "week") return { since: midnight(-6) };
  if (period === "month") return { since: midnight(-29) };
  if (period !== "custom") return {};
  const [first, last] = [from, to].map(readField);
  const end =
    last && (to.includes("T") ? new Date(last.getTime() + MINUTE * 1000).toISOString() : midnight(1, last));
  return { since: first?.toISOString(), until: end };
}

/**
 * A query for what started before `until`. A long visit can start before a span and still reach into it, and
 * the daemon refuses a span that ends before it starts.
 * @template {Span} Query
 * @param {Query} query
 * @param {string} [until]
 * @returns {Query}
 */
export function startedBefore(query, until) {
  return until ? { ...query, until: query.since && query.since > until ? query.since : until } : query;
}

/**
 * The moment in a date field, unless it is empty or lies outside the years that visits can have.
 * @param {string} text
 */
function readField(text) {
  const moment = new Date(text.includes("T") ? text : `${text}T00:00`);
  const year = moment.getFullYear();
  return FIELD_VALUE.test(text) && year >= 1970 && year < 9999 ? moment : undefined;
}

/**
 * A moment as a clock here shows it, such as 2027-03-28T08:30:15.
 * @param {string | number | Date} time
 */
export function localTime(time) {
  const moment = new Date(time);
  return new Date(moment.getTime() - moment.getTimezoneOffset() * MINUTE * 1000).toISOString().slice(0, 19);
}

/** @param {string | number | Date} time */
export const localDate = (time) => localTime(time).slice(0, 10);

/**
 * @param {string} start
 * @param {string} end
 */
export const secondsBetween = (start, end) => Math.round((Date.parse(end) - Date.parse(start)) / 1000);

/**
 * How long a stay was, in its two largest units.
 * @param {number} seconds
 */
export function stayLength(seconds) {
  if (seconds < MINUTE) return seconds < 1 ? "under 1 s" : `${seconds} s`;
  if (seconds < HOUR) return `${Math.floor(seconds / MINUTE)} min ${seconds % MINUTE} s`;
  return `${Math.floor(seconds / HOUR)} h ${Math.floor((seconds % HOUR) / MINUTE)} min`;
}

/**
 * A limit on age, in the largest unit that gives it exactly.
 * @param {number} seconds
 */
export function ageLimit(seconds) {
  /** @type {[number, string][]} */
  const units = [
    [DAY, "day"],
    [HOUR, "hour"],
    [MINUTE, "minute"],
  ];
  const [length, unit] = units.find(([length]) => seconds % length === 0) ?? [1, "second"];
  return count(seconds / length, unit);
}

const WEEKDAY = new Intl.DateTimeFormat(undefined, { dateStyle: "full" });

/**
 * The heading of a day.
 * @param {string} date Such as 2027-03-28.
 */
export function dayHeading(date) {
  const today = localDate(new Date());
  const daysAgo = (Date.parse(today) - Date.parse(date)) / 1000 / DAY;
  const words = WEEKDAY.format(new Date(`${date}T12:00`));
  return daysAgo === 0 || daysAgo === 1 ? `${daysAgo ? "Yesterday" : "Today"} · ${words}` : words;
}

const SHORT_MOMENT = new Intl.DateTimeFormat(undefined, {
  month: "short",
  day: "numeric",
  hour: "numeric",
  minute: "2-digit",
});

/** @param {string} time It is written without its year and its seconds. */
export const shortMoment = (time) => SHORT_MOMENT.format(new Date(time));
