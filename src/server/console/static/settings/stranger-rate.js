// A gallery's stranger rate: the share of people who are not enrolled that may be given a name.

import { call } from "../api.js";
import { ask } from "../dialogs.js";
import { el, named, setText } from "../dom.js";
import { number } from "../format.js";
import { field } from "../widgets.js";

/** The daemon's limits, in percent. */
const [LOWEST, HIGHEST] = [0.0001, 10];
const PERCENT = new Intl.NumberFormat(undefined, { style: "percent", maximumSignificantDigits: 4 });

/** @param {number} rate */
const odds = (rate) => `1 in ${number(Math.round(1 / rate))} strangers may get a name`;
/** Multiplying by a power of ten leaves noise in the last digits. @param {number} value */
const tidy = (value) => Number(value.toPrecision(12));

/**
 * @param {Gallery} gallery
 * @returns {[value: string, remark: string]}
 */
export function describeStrangerRate({ strangerRate, ownStrangerRate }) {
  return [PERCENT.format(strangerRate) + (ownStrangerRate ? "" : " (the daemon's)"), odds(strangerRate)];
}

/**
 * @param {Gallery} gallery
 * @param {() => Promise<void>} reload
 */
export function askStrangerRate({ name, ownStrangerRate }, reload) {
  const value = ownStrangerRate ? String(tidy(ownStrangerRate * 100)) : "";
  const limits = { min: String(LOWEST), max: String(HIGHEST), step: "any" };
  const input = el("input", { type: "number", value, placeholder: "The daemon's rate", ...limits });
  const rate = () => (input.value ? tidy(input.valueAsNumber / 100) : undefined);
  const meaning = el("span", { ariaLive: "polite" });
  const explainRate = () => {
    const wanted = input.validity.valid && rate();
    setText(
      meaning,
      wanted ? `${odds(wanted)}.` : `From ${LOWEST} to ${HIGHEST}, or empty for the daemon's rate.`,
    );
  };
  input.oninput = explainRate;
  explainRate();
  const advice = "A lower rate gives fewer wrong names, and leaves enrolled people unknown more often.";
  const body = el(
    "div",
    "stack",
    el("p", "muted", advice),
    field("Stranger rate, in percent", input, meaning),
  );
  return ask({ title: ["Stranger rate of ", named(name)], body, verb: "Save" }, async () => {
    await call("GalleryService/SetStrangerRate", { gallery: name, ownStrangerRate: rate() });
    await reload();
  });
}
