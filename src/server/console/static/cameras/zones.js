// The parts of a camera's picture to watch and to ignore. They are drawn with a pointer, moved with the arrow
// keys, or typed as numbers.

import { el, keyedList, newId, setText } from "../dom.js";
import { button, select } from "../widgets.js";
import { SMALLEST, fitted, moved, spanning, turned } from "./zone-shapes.js";

/** @import { Point } from "./zone-shapes.js" */
/** @typedef {{id: string, kind: "zones" | "ignore", box: Box}} Zone Its kind is the setting that holds it. */

const KINDS = { zones: "Watch", ignore: "Ignore" };
/** @type {[keyof Box, string][]} */
const MEASURES = [
  ["x", "Left"],
  ["y", "Top"],
  ["width", "Width"],
  ["height", "Height"],
];
/** @type {Record<string, Point | undefined>} How far each key moves a zone. */
const STEPS = {
  ArrowLeft: { x: -0.01, y: 0 },
  ArrowRight: { x: 0.01, y: 0 },
  ArrowUp: { x: 0, y: -0.01 },
  ArrowDown: { x: 0, y: 0.01 },
};
/** Where each corner is, in shares of the zone's width and height. */
const CORNERS = [0, 1].flatMap((y) => [0, 1].map((x) => ({ x, y })));
const FIRST_BOX = { x: 0.25, y: 0.25, width: 0.5, height: 0.5 };

/** @param {HTMLElement} frame It holds the picture, and has its shape. */
export function zoneEditor(frame) {
  /** @type {Zone[]} */
  let zones = [];
  const [surface, list, summary] = [frame.appendChild(el("div", "zones")), el("ol", "zone-list"), el("p")];
  const usage = "Drag on the picture to draw a zone. Arrow keys move one, and with Shift they resize it.";
  const help = el("p", { className: "hint", id: newId() }, usage);
  const keyOf = (/** @type {Zone} */ { id }) => id;
  const views = [keyedList(surface, keyOf, outline), keyedList(list, keyOf, row)];
  const numberOf = (/** @type {Zone} */ zone) => zones.indexOf(zone) + 1;

  function show() {
    views.forEach((view) => view(zones));
    const [watches, ignores] = Object.keys(KINDS).map((wanted) => zones.some(({ kind }) => kind === wanted));
    const watched = watches ? "Only the zones to watch are searched" : "The whole picture is searched";
    setText(summary, `${watched}${ignores ? ", except for the zones to ignore" : ""}.`);
  }

  /** @param {Box} box */
  function add(box) {
    /** @type {Zone} */
    const zone = { id: newId(), kind: "zones", box };
    zones.push(zone);
    show();
    /** @type {HTMLElement} */ (surface.lastElementChild).focus({ preventScroll: true });
    return zone;
  }

  /**
   * @param {Zone} zone
   * @param {Partial<Zone>} parts
   */
  function change(zone, parts) {
    Object.assign(zone, parts);
    show();
  }

  /** @param {Zone} zone */
  function remove(zone) {
    zones = zones.filter((other) => other !== zone);
    show();
  }

  /**
   * Calls `move` with where the pointer is and where it went down, until it is lifted.
   * @param {PointerEvent} down
   * @param {(at: Point, start: Point) => void} move
   */
  function drag(down, move) {
    if (down.button !== 0) return;
    down.stopPropagation();
    const place = (/** @type {PointerEvent} */ { clientX, clientY }) => {
      const { left, top, width, height } = surface.getBoundingClientRect();
      return { x: (clientX - left) / width, y: (clientY - top) / height };
    };
    const start = place(down);
    surface.setPointerCapture(down.pointerId);
    surface.onpointermove = (event) => move(place(event), start);
    surface.onlostpointercapture = () => (surface.onpointermove = null);
  }

  surface.onpointerdown = (down) => {
    /** @type {Zone | undefined} A click with no drag makes none. */
    let drawn;
    drag(down, (at, start) => {
      if (drawn) change(drawn, { box: spanning(start, at) });
      else if (Math.hypot(at.x - start.x, at.y - start.y) > SMALLEST) drawn = add(spanning(start, at));
    });
  };

  /**
   * A zone on the picture.
   * @param {Zone} zone
   */
  function outline(zone) {
    const label = el("span", "tag");
    const handles = CORNERS.map((corner) => {
      const handle = el("span", "handle");
      Object.assign(handle.style, { left: `${corner.x * 100}%`, top: `${corner.y * 100}%` });
      handle.onpointerdown = (down) => {
        const { x, y, width, height } = zone.box;
        const opposite = { x: x + width * (1 - corner.x), y: y + height * (1 - corner.y) };
        drag(down, (at) => change(zone, { box: spanning(opposite, at) }));
      };
      return handle;
    });
    const element = el("button", { type: "button" }, label, ...handles);
    element.setAttribute("aria-describedby", help.id);
    element.onpointerdown = (down) => {
      const { box } = zone;
      drag(down, (at, start) => change(zone, { box: moved(box, { x: at.x - start.x, y: at.y - start.y }) }));
    };
    element.onkeydown = (event) => {
      const [step, { box }] = [STEPS[event.key], zone];
      if (event.key === "Delete" || event.key === "Backspace") return remove(zone);
      if (!step || event.altKey || event.metaKey) return;
      event.preventDefault();
      const resized = fitted({ ...box, width: box.width + step.x, height: box.height + step.y });
      change(zone, { box: event.shiftKey ? resized : moved(box, step) });
    };
    const update = () => {
      const [left, top, width, height] = MEASURES.map(([measure]) => `${zone.box[measure] * 100}%`);
      Object.assign(element.style, { left, top, width, height });
      element.className = `zone ${zone.kind === "zones" ? "good" : "bad ignored"}`;
      setText(label, `${numberOf(zone)} ${KINDS[zone.kind]}`);
    };
    update();
    return { element, update };
  }

  /**
   * A zone's kind and measures, as fields.
   * @param {Zone} zone
   */
  function row(zone) {
    const [number, kind] = [el("span"), select(Object.entries(KINDS))];
    kind.onchange = () => change(zone, { kind: /** @type {Zone["kind"]} */ (kind.value) });
    const inputs = MEASURES.map(([measure]) => {
      const input = el("input", { type: "number", min: "0", max: "100", step: "any" });
      input.onchange = () =>
        change(zone, { box: fitted({ ...zone.box, [measure]: Number(input.value) / 100 }) });
      return input;
    });
    const measures = MEASURES.map(([, label], index) => el("label", "", `${label} %`, inputs[index]));
    const remover = button("Remove zone", () => remove(zone), { kind: "bare", symbol: "trash" });
    const element = el("li", "", el("label", "", number, kind), ...measures, remover);
    const update = () => {
      setText(number, `Zone ${numberOf(zone)}`);
      kind.value = zone.kind;
      MEASURES.forEach(
        ([measure], index) => (inputs[index].value = String(Math.round(zone.box[measure] * 1000) / 10)),
      );
    };
    update();
    return { element, update };
  }

  /**
   * @param {Zone["kind"]} kind
   * @returns {import("./settings-form.js").Setting}
   */
  const setting = (kind) => ({
    key: kind,
    label: `Zones to ${KINDS[kind].toLowerCase()}`,
    read: () => ({ boxes: zones.flatMap((zone) => (zone.kind === kind ? zone.box : [])) }),
    write: (stored) => {
      const written = (stored[kind]?.boxes ?? []).map((box) => ({ id: newId(), kind, box }));
      zones = [...zones.filter((zone) => zone.kind !== kind), ...written];
      show();
    },
  });

  /** @param {number} degrees How far the picture has turned clockwise. */
  function turn(degrees) {
    zones.forEach((zone) => (zone.box = turned(zone.box, degrees)));
    show();
  }

  const adder = button("Add a zone", () => add(FIRST_BOX), { kind: "small", symbol: "add" });
  const element = el("div", "zone-editor", el("header", "", el("div", "", summary, help), adder), list);
  return { element, settings: [setting("zones"), setting("ignore")], turn };
}
