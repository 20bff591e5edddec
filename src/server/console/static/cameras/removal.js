// Removing a camera that the daemon runs.

import { ask } from "../dialogs.js";
import { el, named } from "../dom.js";
import { change } from "../retries.js";
import { toast } from "../widgets.js";

/**
 * @param {string} id
 * @param {() => unknown} removed
 */
export function askRemoval(id, removed) {
  const body = el("p", "muted", "It stops, and its settings are erased. Its visits stay in the history.");
  return ask({ title: ["Remove ", named(id), "?"], body, verb: "Remove", danger: true }, async () => {
    await change("CameraService/RemoveCamera", { id });
    toast("good", "The camera was removed.");
    await removed();
  });
}
