// How long a gallery keeps its visits, and how much room they may take.

import { call } from "../api.js";
import { ask } from "../dialogs.js";
import { el, named } from "../dom.js";
import { bytes, count } from "../format.js";
import { field, notice, select } from "../widgets.js";

/** @typedef {[size: number, name: string][]} Units From the largest down. */

/** @type {Units} */
const TIMES = [
  [86_400, "day"],
  [3600, "hour"],
  [60, "minute"],
];
/** @type {Units} */
const SIZES = [
  [2 ** 30, "GiB"],
  [2 ** 20, "MiB"],
];
/** It keeps every amount within what the API's numbers hold. */
const LARGEST_AMOUNT = 1_000_000;

/**
 * The largest unit that `amount` is a whole number of, or else the smallest.
 * @param {number} amount
 * @param {Units} units
 */
function unitOf(amount, units) {
  return units.find(([size]) => amount % size === 0) ?? units[units.length - 1];
}

/** @param {Retention} retention */
export function describeRetention({ enabled, maxAge, maxBytes }) {
  const seconds = parseFloat(maxAge);
  if (!enabled) return "Never: this daemon stores no visits";
  if (!seconds || !Number(maxBytes)) return "Never";
  const [size, name] = unitOf(seconds, TIMES);
  return `For ${count(seconds / size, name)}, up to ${bytes(maxBytes)}`;
}

/**
 * @param {string} gallery
 * @param {() => Promise<void>} reload
 */
export async function askRetention(gallery, reload) {
  const { retention } = await call("HistoryService/GetRetention", { gallery });
  const age = amountField("Keep each visit for", parseFloat(retention.maxAge), TIMES, "s");
  const room = amountField("Use at most", Number(retention.maxBytes), SIZES, "");
  const loss = notice("warn");
  const advice = "The oldest visits go first. 1 GiB holds some 50,000. With a limit of zero, none is kept.";
  const body = el("div", "stack", el("p", "muted", advice), age.element, room.element, loss.element);
  body.oninput = () => {
    const isLower = age.change() < 0 || room.change() < 0;
    loss.show(isLower ? "Saving erases the visits beyond the new limit at once, and for good." : "");
  };
  return ask({ title: ["Visits of ", named(gallery)], body, verb: "Save" }, async () => {
    // A limit that was not touched is left out, in case another admin has just changed it.
    const maxAge = age.change() ? `${age.amount()}s` : undefined;
    const maxBytes = room.change() ? String(room.amount()) : undefined;
    if (maxAge || maxBytes) await call("HistoryService/SetRetention", { gallery, maxAge, maxBytes });
    await reload();
  });
}

/**
 * A number with a choice of units.
 * @param {string} label
 * @param {number} initial
 * @param {Units} units
 * @param {string} plural What follows a unit's name in the list.
 */
function amountField(label, initial, units, plural) {
  const [size] = unitOf(initial, units);
  const limits = { min: "0", max: String(LARGEST_AMOUNT), step: "any", required: true };
  const input = el("input", { type: "number", value: String(initial / size), ...limits });
  const unit = select(
    units.map(([size, name]) => [String(size), name + plural]),
    String(size),
  );
  unit.ariaLabel = `${label}: unit`;
  const amount = () => Math.round(input.valueAsNumber * Number(unit.value));
  const change = () => amount() - Math.round(initial);
  return { element: el("div", "amount", field(label, input), unit), amount, change };
}
