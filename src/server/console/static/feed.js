// The feed of events beside the cameras.

import { stream } from "./api.js";
import { el, named } from "./dom.js";
import { clock } from "./format.js";
import { icon } from "./icons.js";
import { repeat } from "./pacing.js";
import { notice } from "./widgets.js";

const MOST_EVENTS = 100;

/** @param {View} view */
export function eventFeed({ gallery, signal }) {
  const list = el("ol", { ariaLabel: "Events, newest first", tabIndex: 0 });
  const quiet = el("p", "muted", "People will be listed here as they come and go.");
  const problem = notice();
  const add = (/** @type {HTMLElement} */ row) => {
    quiet.remove();
    list.prepend(row);
    list.children[MOST_EVENTS]?.remove();
  };
  let cursor = "";
  const follow = async (/** @type {AbortSignal} */ signal) => {
    for await (const response of stream("EventsService/WatchEvents", { gallery, cursor }, signal)) {
      problem.show("");
      cursor = response.cursor;
      if (response.missed) add(el("li", "muted", "Some events were missed here."));
      if (response.event) add(row(response.event));
    }
    return 0;
  };
  repeat(signal, follow, (reason) => problem.show(reason && "Events are interrupted. Reconnecting…"));
  return el("aside", "feed card", el("h2", "", "Events"), problem.element, quiet, list);
}

/** @param {CameraEvent} event */
function row(event) {
  const [symbol, tone, ...words] = story(event);
  const place = el("p", "muted", el("span", "clip", named(event.camera)), el("time", "", clock(event.time)));
  return el("li", "", el("span", `token ${tone}`, icon(symbol)), el("div", "", el("p", "", ...words), place));
}

/**
 * @param {CameraEvent} event
 * @returns {[import("./icons.js").Icon, import("./widgets.js").Tone, ...Child[]]}
 */
function story({ kind, subject, previousSubject, picturedSubject }) {
  const who = subject && el("strong", "", named(subject));
  const was = previousSubject ? named(previousSubject) : "a deleted person";
  switch (kind) {
    case "EVENT_KIND_APPEARED":
      return ["face", "plain", "A face appeared"];
    case "EVENT_KIND_IDENTIFIED":
      return ["check", "good", who, " was recognised"];
    case "EVENT_KIND_UNKNOWN":
      return ["alert", "warn", "Someone unknown is here"];
    case "EVENT_KIND_CORRECTED":
      return ["pencil", "warn", who || "An unknown face", " had been named as ", was];
    case "EVENT_KIND_SPOOF":
      return [
        "ban",
        "bad",
        "A picture of ",
        picturedSubject ? named(picturedSubject) : "a face",
        " was held up",
      ];
    case "EVENT_KIND_LEFT":
      return ["leave", "plain", who || "An unknown face", " left"];
    case "EVENT_KIND_CAMERA_CONNECTED":
      return ["camera", "good", "Camera connected"];
    case "EVENT_KIND_CAMERA_DISCONNECTED":
      return ["camera", "bad", "Camera disconnected"];
  }
}
