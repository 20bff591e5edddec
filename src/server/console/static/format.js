// Numbers and times, in the browser's locale.

const NUMBER = new Intl.NumberFormat();
const DAY = new Intl.DateTimeFormat(undefined, { dateStyle: "medium" });
const CLOCK = new Intl.DateTimeFormat(undefined, { timeStyle: "medium" });
const MOMENT = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });
const ROUNDED = new Intl.NumberFormat(undefined, { maximumSignificantDigits: 3 });
const BYTE_UNITS = ["bytes", "KiB", "MiB", "GiB", "TiB"];

/** @param {number | string} value */
export const number = (value) => NUMBER.format(Number(value));
/** @param {string} time */
export const day = (time) => DAY.format(new Date(time));
/** @param {string} time */
export const clock = (time) => CLOCK.format(new Date(time));
/** @param {string} time */
export const moment = (time) => MOMENT.format(new Date(time));
/** @param {number} share */
export const percent = (share) => `${Math.round(share * 100)}%`;

/**
 * @param {number | string} value
 * @param {string} one
 */
export function count(value, one, several = `${one}s`) {
  return `${number(value)} ${Number(value) === 1 ? one : several}`;
}

/** @param {number} seconds */
export function duration(seconds) {
  return seconds < 120 ? `${Math.round(seconds)} s` : `${Math.round(seconds / 60)} min`;
}

/** @param {number | string} size */
export function bytes(size) {
  const power = Math.min(BYTE_UNITS.length - 1, Math.floor(Math.log2(Math.max(1, Number(size))) / 10));
  return `${ROUNDED.format(Number(size) / 1024 ** power)} ${BYTE_UNITS[power]}`;
}
