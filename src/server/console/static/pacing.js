// When to call the daemon: only for what someone can see.

import { explainAny, isAbort } from "./api.js";

const RETRY_MS = 2000;
const TYPING_MS = 150;

/** @param {number} milliseconds */
export function pause(milliseconds) {
  return new Promise((wake) => setTimeout(wake, milliseconds));
}

/**
 * Repeats `work` while the tab is visible, until `signal` aborts. Hiding the tab aborts the run in progress.
 * @param {AbortSignal} signal
 * @param {(signal: AbortSignal) => Promise<number>} work Returns the milliseconds until its next run.
 * @param {(problem: string) => void} [report] Told why a run failed, or "" when one succeeds.
 */
export async function repeat(signal, work, report = () => {}) {
  let run = new AbortController();
  signal.addEventListener("abort", () => run.abort());
  document.addEventListener("visibilitychange", () => document.hidden && run.abort(), { signal });
  while (!signal.aborted) {
    if (document.hidden) {
      await new Promise((shown) => document.addEventListener("visibilitychange", shown, { once: true }));
      continue;
    }
    run = new AbortController();
    let wait = RETRY_MS;
    try {
      wait = await work(run.signal);
      report("");
    } catch (error) {
      if (!isAbort(error)) report(explainAny(error));
    }
    await pause(wait);
  }
}

/**
 * Runs `load` once, when `element` first comes near the screen.
 * @param {Element} element
 * @param {AbortSignal} signal
 * @param {() => unknown} load
 */
export function whenSeen(element, signal, load) {
  const observer = new IntersectionObserver(
    (entries) => {
      if (!entries.some((entry) => entry.isIntersecting)) return;
      observer.disconnect();
      load();
    },
    { rootMargin: "200px" },
  );
  observer.observe(element);
  signal.addEventListener("abort", () => observer.disconnect());
}

/**
 * Gives a new signal at each call, and aborts the previous one, so that a late answer cannot replace a newer.
 * @param {AbortSignal} [signal] Aborts them all.
 */
export function latest(signal) {
  let current = new AbortController();
  signal?.addEventListener("abort", () => current.abort());
  return () => {
    current.abort();
    signal?.throwIfAborted();
    current = new AbortController();
    return current.signal;
  };
}

/**
 * Runs `search` whenever typing pauses.
 * @param {HTMLInputElement} input
 * @param {() => unknown} search
 */
export function whenTyped(input, search) {
  let timer = 0;
  input.addEventListener("input", () => {
    clearTimeout(timer);
    timer = window.setTimeout(search, TYPING_MS);
  });
}
