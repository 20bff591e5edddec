// The feed of events beside the cameras.

import { href } from "../address.js";
import { call } from "../api.js";
import { connection } from "../connection.js";
import { el, fill, named } from "../dom.js";
import { clock, moment } from "../format.js";
import { icon } from "../icons.js";
import { repeat } from "../pacing.js";
import { notice } from "../widgets.js";

const MOST_EVENTS = 100;
const POLL_MS = 500;

/** @param {View} view */
export function eventFeed({ gallery, signal }) {
  const list = el("ol", { ariaLabel: "Events, newest first", tabIndex: 0, hidden: true });
  const quiet = el("p", "muted", "People will be listed here as they come and go.");
  const problem = notice();
  let read = { cursor: "", revision: connection.revision };

  /**
   * After any change the whole list is read again, so that it has no name that was erased or changed.
   * @param {AbortSignal} signal
   */
  async function poll(signal) {
    const { revision } = connection;
    const cursor = revision === read.revision ? read.cursor : "";
    const latest = await call("EventsService/ListEvents", { gallery, cursor }, { signal });
    const rows = latest.events.map(row).reverse();
    if (!cursor || latest.missed) fill(list, ...rows);
    else list.prepend(...rows);
    while (list.children.length > MOST_EVENTS) list.lastElementChild?.remove();
    read = { cursor: latest.cursor, revision };
    list.hidden = !list.firstChild;
    quiet.hidden = !list.hidden;
    return POLL_MS;
  }

  repeat(signal, poll, (reason) => problem.show(reason && "Events are interrupted. Reconnecting…"));
  return el("section", "feed card", el("h2", "", "Events"), problem.element, quiet, list);
}

/** @param {CameraEvent} event */
function row(event) {
  const [symbol, tone, ...words] = story(event);
  const isToday = new Date(event.time).toDateString() === new Date().toDateString();
  const time = el("time", { dateTime: event.time }, (isToday ? clock : moment)(event.time));
  const place = el("p", "muted", named(event.camera), time);
  return el("li", "", el("span", `token ${tone}`, icon(symbol)), el("div", "", el("p", "", ...words), place));
}

/**
 * The daemon leaves out the name of anyone who has since been deleted.
 * @param {CameraEvent} event
 * @returns {[import("../icons.js").Icon, import("../widgets.js").Tone, ...Child[]]}
 */
function story({ kind, subject, subjectId, previousSubject, picturedSubject }) {
  const who = subject && el("a", { href: href("person", { id: subjectId }) }, named(subject));
  const was = previousSubject && named(previousSubject);
  switch (kind) {
    case "EVENT_KIND_APPEARED":
      return ["face", "plain", "A face appeared"];
    case "EVENT_KIND_IDENTIFIED":
      return ["check", "good", who || "Someone who has since been deleted", " was recognised"];
    case "EVENT_KIND_UNKNOWN":
      return ["alert", "warn", "Someone unknown arrived"];
    case "EVENT_KIND_CORRECTED":
      if (!who)
        return ["pencil", "warn", ...(was ? ["A face is no longer named ", was] : ["A face lost its name"])];
      return ["pencil", "warn", "A face is now named ", who, ...(was ? [" instead of ", was] : [])];
    case "EVENT_KIND_SPOOF":
      return [
        "ban",
        "bad",
        "A picture of ",
        picturedSubject ? named(picturedSubject) : "a face",
        " was held up",
      ];
    case "EVENT_KIND_LEFT":
      return ["leave", "plain", who || "Someone", " left"];
    case "EVENT_KIND_CAMERA_CONNECTED":
      return ["camera", "good", "Camera connected"];
    case "EVENT_KIND_CAMERA_DISCONNECTED":
      return ["camera", "bad", "Camera disconnected"];
  }
}
