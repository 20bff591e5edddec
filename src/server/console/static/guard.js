// Asks before a page with unsaved work is left.

import { ask } from "./dialogs.js";
import { el } from "./dom.js";

/** @type {Set<() => string>} */
const guards = new Set();

/**
 * @param {() => string} unsaved Says what leaving would lose, or "" if nothing.
 * @param {AbortSignal} signal Lifts the guard.
 */
export function guard(unsaved, signal) {
  if (!signal.aborted) guards.add(unsaved);
  signal.addEventListener("abort", () => guards.delete(unsaved));
}

/** Makes the browser ask before a reload or a closing that would lose work. */
export function keepGuard() {
  window.addEventListener("beforeunload", (event) => losses() && event.preventDefault());
}

/** Whether the page may be left: nothing would be lost, or the operator has agreed. */
export async function mayLeave() {
  const lost = losses();
  if (!lost) return true;
  const body = el("p", "muted", lost);
  return ask({ title: ["Leave this page?"], body, verb: "Leave", cancel: "Stay", danger: true });
}

function losses() {
  return [...guards].flatMap((unsaved) => unsaved() || []).join(" ");
}
