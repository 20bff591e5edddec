// Sightings: the faces that cameras saw lately, to be named or corrected.

import { href } from "../address.js";
import { call } from "../api.js";
import { el, fill } from "../dom.js";
import { number } from "../format.js";
import { groupCard } from "../groups.js";
import { latest, repeat } from "../pacing.js";
import { button, command, empty, heading, notice } from "../widgets.js";

const POLL_MS = 2000;

/** @param {View} view */
export async function sightingsPage(view) {
  const { gallery, params, signal } = view;
  const showsNamed = params.get("show") === "named";
  const [grid, tabs] = [
    el("div", { className: showsNamed ? "groups named" : "groups", tabIndex: -1 }),
    el("nav", { className: "tabs", ariaLabel: "Kind of sighting" }),
  ];
  const counts = [el("span", "count"), el("span", "count")];
  const tab = (/** @type {string} */ label, /** @type {boolean} */ named) => {
    const [address, current] = [href("history", { show: label.toLowerCase() }), named === showsNamed];
    return el("a", { href: address, ariaCurrent: current ? "page" : null }, label, counts[Number(named)]);
  };
  fill(tabs, tab("Unknown", false), tab("Named", true));
  const [problem, nextSignal] = [notice(), latest(signal)];
  const news = button("", reload, { kind: "primary" });
  /** @type {Map<string, ReturnType<typeof groupCard>>} The card that each listed sighting is on. */
  const cards = new Map();

  /** @param {AbortSignal} signal */
  async function list(signal) {
    const { groups, enabled } = await call("SightingsService/ListSightings", { gallery }, { signal });
    const kinds = [groups.filter(({ subject }) => !subject), groups.filter(({ subject }) => subject)];
    kinds.forEach((kind, index) => (counts[index].textContent = number(kind.length)));
    return { groups: kinds[Number(showsNamed)], enabled };
  }

  /** @param {SightingGroup[]} groups */
  function show(groups) {
    const within = { ...view, signal: nextSignal() };
    cards.clear();
    const elements = groups.map((group) => {
      const card = groupCard(within, group, reload);
      group.sightings.forEach(({ id }) => cards.set(id, card));
      return card.element;
    });
    fill(grid, ...(groups.length ? elements : [nothing(showsNamed)]));
    news.hidden = true;
  }

  async function reload() {
    show((await list(signal)).groups);
    grid.focus({ preventScroll: true });
  }

  /**
   * What is gone from the daemon goes at once. What is new waits to be asked for, so that no face
   * joins a group between the operator's look and their click.
   * @param {AbortSignal} signal
   */
  async function poll(signal) {
    const { groups } = await list(signal);
    const kept = new Set(groups.flatMap(({ sightings }) => sightings.map(({ id }) => id)));
    const hadAny = cards.size > 0;
    for (const [id, card] of cards) {
      if (!kept.has(id) && cards.delete(id)) card.drop(id);
    }
    const fresh = kept.size - cards.size;
    news.textContent = `Show ${number(fresh)} new`;
    news.hidden = !fresh;
    if (!cards.size && (hadAny || fresh)) show(groups);
    return POLL_MS;
  }

  const first = await list(signal);
  const summary = "The best look at each face that a camera saw lately";
  if (!first.enabled) {
    const advice =
      "This daemon keeps no faces from its cameras. To keep them, start it without --sightings 0:";
    const off = empty("ban", "Sightings are off", advice, command("rlrc serve"));
    return [heading("History", summary), off];
  }
  show(first.groups);
  repeat(signal, poll, problem.show);
  return [heading("History", summary), problem.element, el("div", "toolbar", tabs, news), grid];
}

/** @param {boolean} named */
function nothing(named) {
  const link = el("a", { className: "button", href: href("live") }, "Check the cameras");
  return named
    ? empty(
        "face",
        "Nobody has been recognised lately",
        "Enrolled people appear here when a camera names them.",
        link,
      )
    : empty(
        "face",
        "No unknown faces",
        "Walk past a camera. Your face will appear here, ready to be named.",
        link,
      );
}
