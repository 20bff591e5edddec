// A download that takes many calls to put together. The file is saved whole or not at all.

import { el, fill } from "../dom.js";
import { persevere } from "../retries.js";
import { button, download } from "../widgets.js";

/**
 * What the maker of a file is given.
 * @typedef {object} Job
 * @property {AbortSignal} signal
 * @property {<T>(load: () => Promise<T>) => Promise<T>} fetch Makes a call, and waits out a lost connection.
 * @property {(progress: string) => void} report
 */

/**
 * @param {View} view
 * @param {string} label
 * @param {(job: Job) => Promise<{name: string, content: Blob}>} make
 */
export function downloadButton(view, label, make) {
  const progress = el("span", { className: "muted", role: "status" });
  /** @type {AbortController | undefined} */
  let running;
  const cancel = button("Cancel", () => running?.abort(), { kind: "small" });
  cancel.hidden = true;
  view.guard(() => (running ? "A download is still being prepared." : ""));

  async function start() {
    running = new AbortController();
    const signal = AbortSignal.any([view.signal, running.signal]);
    const report = (/** @type {string} */ text) => fill(progress, text);
    const waiting = () => report("Waiting for the daemon…");
    cancel.hidden = false;
    report("Preparing…");
    try {
      const file = await make({ signal, report, fetch: (load) => persevere(signal, load, { waiting }) });
      download(file.name, file.content);
    } finally {
      [running, cancel.hidden] = [undefined, true];
      report("");
    }
  }

  return el("div", "download", progress, cancel, button(label, start, { symbol: "download" }));
}
