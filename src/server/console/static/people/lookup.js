// Who is meant by a typed name.

import { call } from "../api.js";
import { ignoreMissing } from "../retries.js";

/** So many matches are searched for the very name that was typed. */
const SEARCHED = 100;

/**
 * A name without case, spaces or invisible characters. The daemon takes names that agree in this for one.
 * @param {string} name
 */
function skeleton(name) {
  return name
    .normalize("NFKC")
    .replace(/[\s\p{Default_Ignorable_Code_Point}]/gu, "")
    .toUpperCase()
    .toLowerCase();
}

/**
 * The people who have `text` as their name or external id, and others whose names hold its words.
 * @param {string} gallery
 * @param {string} text
 * @param {AbortSignal} signal
 */
export async function lookUp(gallery, text, signal) {
  const request = { gallery, query: text, pageSize: SEARCHED };
  const { subjects, nextPageToken } = await call("GalleryService/ListSubjects", request, { signal });
  const isExact = (/** @type {Subject} */ { name, externalId }) =>
    skeleton(name) === skeleton(text) || externalId === text;
  const [exact, similar] = [subjects.filter(isExact), subjects.filter((subject) => !isExact(subject))];
  if (!exact.length && nextPageToken) {
    const found = await call("GalleryService/GetSubject", { gallery, subject: text }, { signal }).catch(
      ignoreMissing,
    );
    if (found) exact.push(found.subject);
  }
  return { exact, similar };
}

/**
 * A person as they are now, or nothing if they have been deleted.
 * @param {string} gallery
 * @param {string} subjectId
 * @param {AbortSignal} signal
 */
export async function currentPerson(gallery, subjectId, signal) {
  return (await call("GalleryService/GetSubject", { gallery, subjectId }, { signal }).catch(ignoreMissing))
    ?.subject;
}
