// How pages refer to a person.

import { href } from "../address.js";
import { el, named } from "../dom.js";

/**
 * A person's name, with the external id that tells namesakes apart.
 * @param {string} name
 * @param {string} externalId
 */
export function fullName(name, externalId) {
  return [named(name), externalId && " ", externalId && el("span", "external-id", named(externalId))];
}

/**
 * A link to a person's page.
 * @param {Mention} person
 */
export function personLink({ subject, subjectId, externalId }) {
  return el("a", { href: href("person", { id: subjectId }) }, ...fullName(subject, externalId));
}

/**
 * The id in an address, or "" if what is there cannot be one.
 * @param {string | null} text
 */
export function idIn(text) {
  return text && /^[1-9]\d{0,17}$/.test(text) ? text : "";
}
