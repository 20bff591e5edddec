// A field for a person's name. It suggests enrolled people, and says whether the name is new.

import { explain, isAbort } from "../api.js";
import { el, fill, named, newId } from "../dom.js";
import { personPortrait } from "../faces.js";
import { count } from "../format.js";
import { latest, whenTyped } from "../pacing.js";
import { badge } from "../widgets.js";
import { currentPerson, lookUp } from "./lookup.js";
import { fullName } from "./mention.js";

const MOST_SUGGESTED = 6;
const LONGEST_NAME = 256;

/**
 * An enrolled person, or the name of a new one.
 * @typedef {{person: Subject, newName?: undefined} | {newName: string, person?: undefined}} Choice
 */

/**
 * @param {View} view
 * @param {object} options
 * @param {string} options.label
 * @param {string} [options.placeholder]
 * @param {boolean} [options.allowsNew] Whether a name that nobody has is a choice.
 * @param {(person?: Subject) => unknown} [options.picked] Told when the operator settles on someone, or on nobody.
 */
export function personPicker(view, { label, placeholder = label, allowsNew = false, picked }) {
  const id = newId();
  const list = el("ul", { id, role: "listbox", ariaLabel: "Enrolled people", hidden: true });
  const status = el("p", { id: `${id}-status`, className: "picker-status", role: "status" });
  const input = el("input", {
    role: "combobox",
    ariaLabel: label,
    placeholder,
    autocomplete: "off",
    dir: "auto",
  });
  Object.assign(input, { ariaAutoComplete: "list", ariaExpanded: "false", maxLength: LONGEST_NAME });
  input.setAttribute("aria-controls", list.id);
  input.setAttribute("aria-describedby", status.id);
  const nextSignal = latest(view.signal);
  /** @type {Choice | undefined} What the text stands for, once that is known. */
  let choice;
  /** @type {Subject[]} */
  let suggested = [];
  let active = -1;
  /** @type {Subject | undefined} The last person who was set or picked. */
  let settled;
  /** @type {Promise<void> | undefined} The look-up of the present text, while it lasts. */
  let lookingUp;

  /**
   * @param {Choice | undefined} chosen
   * @param {string} [problem] Why there is none.
   */
  function settle(chosen, problem = "") {
    choice = chosen;
    if (chosen?.person) {
      const { name, externalId, sampleCount } = chosen.person;
      const words = el("span", "", ...fullName(name, externalId), `, with ${count(sampleCount, "sample")}`);
      fill(status, badge("good", "Already enrolled"), " ", words);
    } else if (chosen) {
      fill(
        status,
        badge("warn", "New person"),
        " ",
        el("span", "", "Nobody is called ", named(chosen.newName), " yet."),
      );
    } else {
      fill(status, problem && el("span", "problem", problem));
    }
  }

  /** @param {Subject[]} people */
  function suggest(people) {
    suggested = people.slice(0, MOST_SUGGESTED);
    fill(list, ...suggested.map(option));
    list.hidden = !suggested.length;
    input.ariaExpanded = String(!list.hidden);
    highlight(-1);
  }

  /**
   * @param {Subject} person
   * @param {number} index
   */
  function option(person, index) {
    const words = el("span", "", ...fullName(person.name, person.externalId));
    return el(
      "li",
      { id: `${id}-${index}`, role: "option", onclick: () => pick(person) },
      personPortrait(view, person),
      words,
    );
  }

  /** @param {number} index */
  function highlight(index) {
    active = index;
    [...list.children].forEach((item, place) => (item.ariaSelected = String(place === active)));
    if (active < 0) input.removeAttribute("aria-activedescendant");
    else input.setAttribute("aria-activedescendant", list.children[active].id);
  }

  /** @param {Subject} [person] */
  function set(person) {
    nextSignal();
    [settled, input.value] = [person, person?.name ?? ""];
    settle(person && { person });
    suggest([]);
  }

  /** @param {Subject} [person] */
  function pick(person) {
    set(person);
    picked?.(person);
  }

  /** Works out whom the text stands for. A second look-up would cancel the one that a button is waiting for. */
  function resolve() {
    const own = (lookingUp ??= lookUpText());
    return own.finally(() => lookingUp === own && (lookingUp = undefined));
  }

  async function lookUpText() {
    const text = input.value.trim();
    if (choice || !text) return;
    const { exact, similar } = await lookUp(view.gallery, text, nextSignal());
    if (exact.length > 1)
      settle(undefined, `${exact.length} people have this name. Choose one from the list.`);
    else if (exact.length) settle({ person: exact[0] });
    else if (allowsNew) settle({ newName: text });
    else settle(undefined, similar.length ? "Choose someone from the list." : "Nobody has this name.");
    const isSettled = exact.length === 1 && !similar.length && !picked;
    suggest(document.activeElement === input && !isSettled ? [...exact, ...similar] : []);
  }

  input.addEventListener("input", () => {
    nextSignal();
    lookingUp = undefined;
    settle(undefined);
    suggest(input.value ? suggested : []);
    if (!input.value) pick(undefined);
  });
  whenTyped(input, () => resolve().catch((error) => isAbort(error) || settle(undefined, explain(error))));
  input.onblur = () => {
    if (view.signal.aborted) return;
    // Where a pick takes effect at once, the field must not be left showing anything else.
    if (picked) pick(choice?.person ?? settled);
    // In a dialog the list takes up room, and closing it would move the buttons from under a click.
    else if (!input.closest("dialog")) suggest([]);
  };
  // A press on the list must leave the focus in the field, or the list would close before the click.
  list.onmousedown = (event) => event.preventDefault();
  input.onkeydown = async (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (step && suggested.length)
      highlight((Math.max(active, -step) + step + suggested.length) % suggested.length);
    else if (event.key === "Escape" && suggested.length) suggest([]);
    else if (event.key === "Enter" && active >= 0) pick(suggested[active]);
    else if (event.key === "Enter" && picked) await pickOnlyMatch(event);
    else return;
    event.preventDefault();
  };

  /** @param {Event} event */
  async function pickOnlyMatch(event) {
    event.preventDefault();
    await resolve();
    const person = choice?.person ?? (suggested.length === 1 ? suggested[0] : undefined);
    if (person) pick(person);
  }

  return {
    element: el("div", "picker", input, status, list),
    input,
    set,
    isBeingEdited: () => input.value !== (settled?.name ?? ""),

    /** The choice. If there is none, the field says why and takes the focus. */
    async chosen() {
      if (!choice) input.focus();
      if (!input.value.trim()) settle(undefined, "Type a name.");
      await resolve();
      return choice;
    },

    /**
     * Follows a renaming, a deletion, or someone else's enrolling the new name.
     * @param {AbortSignal} signal
     */
    async refresh(signal) {
      const before = choice;
      if (before?.newName) {
        const { exact } = await lookUp(view.gallery, before.newName, signal);
        if (choice === before && exact.length) settle(exact.length === 1 ? { person: exact[0] } : undefined);
      } else if (before?.person) {
        const person = await currentPerson(view.gallery, before.person.id, signal);
        if (choice !== before || JSON.stringify(person) === JSON.stringify(before.person)) return;
        set(person);
        if (!person) settle(undefined, "The person whom you chose has been deleted.");
      }
    },
  };
}
