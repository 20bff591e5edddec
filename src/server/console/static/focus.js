// Keeps the keyboard's place when the control that has the focus is removed, hidden or disabled. The focus
// goes to the control that now stands where that one stood: its replacement, or the next item of a list.

const CONTROLS = "a[href], button, input, select, textarea, summary, [tabindex='0']";

/** @type {{element: HTMLElement, places: {ancestor: HTMLElement, index: number}[]} | undefined} */
let last;

export function keepFocus() {
  document.addEventListener("focusin", ({ target }) => {
    // A dialog gives the focus back to what opened it, so that is the place to keep.
    if (target instanceof HTMLElement && !target.closest("dialog")) last = placeOf(target);
  });
  document.addEventListener("pointerdown", ({ target }) => {
    if (target instanceof Element && !target.closest(`dialog, ${CONTROLS}`)) last = undefined;
  });
  const changes = { subtree: true, childList: true, attributeFilter: ["hidden", "disabled"] };
  new MutationObserver(restore).observe(document.body, changes);
}

/** @param {HTMLElement} element */
function placeOf(element) {
  const places = [];
  for (let ancestor = element.parentElement; ancestor; ancestor = ancestor.parentElement) {
    places.push({ ancestor, index: Math.max(0, controlsIn(ancestor).indexOf(element)) });
    if (ancestor.localName === "main") break;
  }
  return { element, places };
}

function restore() {
  if (!last || document.querySelector("dialog[open]")) return;
  const { element, places } = last;
  const focused = document.activeElement;
  if (focused !== document.body && (focused !== element || isUsable(element))) return;
  if (isUsable(element)) return element.focus({ preventScroll: true });
  for (const { ancestor, index } of places) {
    const controls = controlsIn(ancestor);
    const successor = controls[index] ?? controls.at(-1);
    if (successor) return successor.focus({ preventScroll: true });
  }
  document.querySelector("h1")?.focus({ preventScroll: true });
}

/** @param {HTMLElement} ancestor */
function controlsIn(ancestor) {
  return [.../** @type {NodeListOf<HTMLElement>} */ (ancestor.querySelectorAll(CONTROLS))].filter(isUsable);
}

/** @param {HTMLElement} element */
function isUsable(element) {
  return element.isConnected && !element.closest("[hidden]") && !element.matches(":disabled");
}
