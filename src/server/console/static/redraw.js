// Keeping a page up to date without disturbing whoever is using it.

import { fill } from "./dom.js";

/**
 * Gives a function that fills `element` by `draw`, unless its values are those of the time before.
 * @template {unknown[]} Values
 * @param {Element} element
 * @param {(...values: Values) => Child[]} draw
 * @returns {(...values: Values) => void}
 */
export function redrawn(element, draw) {
  let drawn = "";
  return (...values) => {
    const wanted = JSON.stringify(values);
    if (wanted !== drawn) fill(element, ...draw(...values));
    drawn = wanted;
  };
}

/**
 * Gives a function that loads and then shows. Runs may overlap, and a slow one never undoes a later one.
 * @template T
 * @param {(signal: AbortSignal) => Promise<T>} load
 * @param {(loaded: T) => unknown} show
 */
export function refresher(load, show) {
  let [started, shown] = [0, 0];
  return async (/** @type {AbortSignal} */ signal) => {
    const run = (started += 1);
    const loaded = await load(signal);
    if (run < shown) return;
    shown = run;
    await show(loaded);
  };
}
