// Building elements. Strings only ever become text nodes.

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string | Partial<HTMLElementTagNameMap[Tag]>} properties Or just the classes.
 * @param {Child[]} children
 */
export function el(tag, properties = "", ...children) {
  const element = document.createElement(tag);
  if (properties) {
    Object.assign(element, typeof properties === "string" ? { className: properties } : properties);
  }
  fill(element, ...children);
  return element;
}

/**
 * Replaces an element's children.
 * @param {Element} element
 * @param {Child[]} children
 */
export function fill(element, ...children) {
  element.replaceChildren(...children.flatMap((child) => child || []));
}

/**
 * A name or an id, whose writing direction leaves the text around it alone.
 * @param {string} text
 */
export function named(text) {
  return el("bdi", "", text);
}

let lastId = 0;

/** An id that no other element has. */
export function newId() {
  lastId += 1;
  return `id-${lastId}`;
}

/**
 * Sets an element's text only if it differs, so that a selection stays and a screen reader hears no repeat.
 * @param {Element} element
 * @param {string} text
 */
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

/**
 * Keeps a container's children in step with a list. An item that stays keeps its element, and so whatever
 * was typed, ticked or focused in it.
 * @template Item
 * @param {Element} container
 * @param {(item: Item) => string} keyOf
 * @param {(item: Item) => {element: Element, update?: (item: Item) => unknown}} create
 * @returns {(items: Item[]) => void} Shows the list. It calls `update` for each item that was there before.
 */
export function keyedList(container, keyOf, create) {
  /** @type {Map<string, ReturnType<typeof create>>} */
  let entries = new Map();
  return (items) => {
    const before = entries;
    entries = new Map();
    for (const item of items) {
      const known = before.get(keyOf(item));
      known?.update?.(item);
      entries.set(keyOf(item), known ?? create(item));
    }
    before.forEach(({ element }, key) => entries.has(key) || element.remove());
    [...entries.values()].forEach(({ element }, place) => {
      const occupant = container.children[place] ?? null;
      if (occupant !== element) container.insertBefore(element, occupant);
    });
  };
}
