// The parts that several pages are made of.

import { el, fill, newId } from "./dom.js";
import { percent } from "./format.js";
import { icon } from "./icons.js";

/** @import { Icon } from "./icons.js" */
/** @typedef {"good" | "warn" | "bad" | "plain"} Tone */

const TOAST_MS = 6000;
/** How long a file stays at hand for the browser to start saving it. */
const DOWNLOAD_START_MS = 60_000;
const MOST_TOASTS = 3;
const FAIR_QUALITY = 0.5;

/**
 * A button that takes no second press until `action` is done.
 * @param {string} label
 * @param {() => unknown} action
 * @param {{kind?: string, symbol?: Icon}} [look] The kind "bare" shows the symbol alone.
 */
export function button(label, action, { kind = "", symbol } = {}) {
  const element = el("button", { type: "button", className: `button ${kind}` }, symbol && icon(symbol));
  if (kind.includes("bare")) element.ariaLabel = element.title = label;
  else element.append(label);
  element.onclick = () => busy(element, action);
  return element;
}

/**
 * A form that takes no second submission until `action` is done.
 * @param {string} className
 * @param {() => unknown} action
 * @param {Child[]} children
 */
export function form(className, action, ...children) {
  const element = el("form", className, ...children);
  element.onsubmit = (event) => {
    event.preventDefault();
    busy(element, action);
  };
  return element;
}

/**
 * Disabling the element instead would take the keyboard's focus from it.
 * @param {HTMLElement} element
 * @param {() => unknown} action
 */
async function busy(element, action) {
  if (element.ariaBusy) return;
  element.ariaBusy = "true";
  try {
    await action();
  } finally {
    element.ariaBusy = null;
  }
}

/**
 * The top of a page.
 * @param {Child} title
 * @param {Child} summary
 * @param {Child[]} actions
 */
export function heading(title, summary, ...actions) {
  const words = el("div", "", el("h1", { tabIndex: -1 }, title), el("p", "muted", summary));
  return el("header", "heading", words, el("div", "actions", ...actions));
}

/**
 * A card with a title of its own.
 * @param {Child} title
 * @param {Child} summary
 * @param {Child[]} actions
 * @param {Child[]} body
 */
export function section(title, summary, actions, ...body) {
  const words = el("div", "", el("h2", "", title), summary && el("p", "muted", summary));
  return el("section", "section card", el("header", "", words, el("div", "actions", ...actions)), ...body);
}

/**
 * A control with its label above, and a hint below.
 * @param {string} label
 * @param {HTMLElement} control
 * @param {Child} [hint]
 */
export function field(label, control, hint) {
  control.id ||= newId();
  const help = hint && el("p", { className: "hint", id: newId() }, hint);
  if (help) control.setAttribute("aria-describedby", help.id);
  return el("div", "field", el("label", { htmlFor: control.id }, label), control, help);
}

/**
 * @param {[value: string, label: string][]} options
 * @param {string} [value] The one that is chosen at first.
 */
export function select(options, value) {
  const element = el("select", "", ...options.map(([value, label]) => el("option", { value }, label)));
  if (value !== undefined) element.value = value;
  return element;
}

/**
 * Links to the parts of one page.
 * @param {string} label
 * @param {{label: Child, address: string, current: boolean}[]} parts
 */
export function tabs(label, parts) {
  const links = parts.map(({ label, address, current }) =>
    el("a", { href: address, ariaCurrent: current ? "page" : null }, label),
  );
  return el("nav", { className: "tabs", ariaLabel: label }, ...links);
}

/**
 * A table whose rows become small cards on a phone. A column with the heading "" is for buttons.
 * @param {string[]} headings
 * @param {Child[][]} rows
 */
export function table(headings, rows) {
  const head = headings.map((text) => el("th", { scope: "col" }, text || el("span", "unseen", "Actions")));
  /** @type {(content: Child, column: number) => HTMLElement} */
  const cell = (content, column) => {
    const element = el("td", headings[column] ? "" : "row-actions", content);
    element.dataset.heading = headings[column];
    return element;
  };
  const body = el("tbody", "", ...rows.map((cells) => el("tr", "", ...cells.map(cell))));
  return el("table", "table", el("thead", "", el("tr", "", ...head)), body);
}

/**
 * Stands where there is nothing to show, and says what to do next.
 * @param {Icon} symbol
 * @param {string} title
 * @param {Child} advice
 * @param {Child[]} more
 */
export function empty(symbol, title, advice, ...more) {
  return el("div", "empty", icon(symbol), el("h2", "", title), el("p", "muted", advice), ...more);
}

/** @param {string} text */
export function command(text) {
  return el("code", "command", text);
}

/**
 * @param {Tone} tone
 * @param {Child[]} children
 */
export function badge(tone, ...children) {
  return el("span", `badge ${tone}`, ...children);
}

/**
 * @param {number} share From 0 to 1.
 * @param {Tone} tone
 */
export function bar(share, tone) {
  const element = el("div", `bar ${tone}`);
  element.style.setProperty("--filled", percent(share));
  return element;
}

/** @param {number} score From 0 to 1. */
export function quality(score) {
  return el("div", "quality", "Quality", bar(score, score < FAIR_QUALITY ? "warn" : "good"), percent(score));
}

/** A line for what is wrong, hidden while it is empty. */
export function notice(tone = "bad") {
  const element = el("p", { className: `notice ${tone}`, role: "alert", hidden: true });
  let shown = "";
  const show = (/** @type {string} */ text) => {
    if (text !== shown) fill(element, icon("alert"), (shown = text));
    element.hidden = !text;
  };
  return { element, show };
}

/**
 * @param {"good" | "bad"} tone
 * @param {Child[]} children
 */
export function toast(tone, ...children) {
  const toasts = /** @type {HTMLElement} */ (document.getElementById("toasts"));
  const element = el(
    "div",
    `toast ${tone}`,
    icon(tone === "good" ? "check" : "alert"),
    el("p", "", ...children),
  );
  toasts.append(element);
  if (toasts.children.length > MOST_TOASTS) toasts.firstElementChild?.remove();
  setTimeout(() => element.remove(), TOAST_MS);
}

export function clearToasts() {
  document.getElementById("toasts")?.replaceChildren();
}

/**
 * Hands a file to the browser to save.
 * @param {string} name
 * @param {Blob} contents
 */
export function download(name, contents) {
  const link = el("a", { href: URL.createObjectURL(contents), download: name });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), DOWNLOAD_START_MS);
}

/**
 * Takes photos that are chosen, or dropped or pasted anywhere on the page.
 * @param {{label: string, multiple: boolean, signal: AbortSignal}} options
 * @param {(files: File[]) => unknown} take
 */
export function dropZone({ label, multiple, signal }, take) {
  const accept = "image/*,.pgm,.ppm";
  const input = el("input", { type: "file", className: "unseen", accept, multiple });
  const hint = el("span", "muted", "Drop, paste or choose JPEG, HEIC, PNG, WebP, BMP or TIFF files");
  const zone = el("label", "drop", input, icon("upload"), el("span", "", el("strong", "", label), hint));
  const offer = (/** @type {FileList | null | undefined} */ files) => files?.length && take([...files]);
  input.onchange = () => {
    offer(input.files);
    input.value = "";
  };
  /** @param {DragEvent} event */
  const drag = (event) => {
    if (!event.dataTransfer?.types.includes("Files")) return;
    event.preventDefault();
    zone.classList.toggle("over", event.type === "dragover");
    if (event.type === "drop") offer(event.dataTransfer.files);
  };
  document.addEventListener("dragover", drag, { signal });
  document.addEventListener("dragleave", drag, { signal });
  document.addEventListener("drop", drag, { signal });
  document.addEventListener("paste", (event) => offer(event.clipboardData?.files), { signal });
  return zone;
}
