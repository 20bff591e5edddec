// Pictures of stored faces. Each is fetched when it comes near the screen, and again if that fails.

import { ApiError, call } from "./api.js";
import { el } from "./dom.js";
import { icon } from "./icons.js";
import { whenSeen } from "./pacing.js";
import { ignoreMissing, persevere } from "./retries.js";

/** How a JPEG starts, in base64. A crop that is not one is a PNG with no margin around its face. */
const JPEG = "/9j/";
const PICTURES_PER_CALL = 24;
/** A browser has six connections to the daemon, and pictures must leave some for everything else. */
const CALLS_AT_ONCE = 3;

/** @type {Promise<unknown>[]} The last call in each of the queues that pictures wait in. */
const queues = Array.from({ length: CALLS_AT_ONCE }, () => Promise.resolve());

/** @param {string} crop In base64. */
export const isJpeg = (crop) => crop.startsWith(JPEG);

/** @param {string} [crop] In base64. Without it, an outline holds its place. */
export function portrait(crop) {
  if (!crop) return el("span", "portrait", icon("person"));
  const src = `data:image/${isJpeg(crop) ? "jpeg" : "png"};base64,${crop}`;
  return el("span", "portrait", el("img", { src, alt: "", className: isJpeg(crop) ? "padded" : "" }));
}

/**
 * A portrait of a person's first sample.
 * @param {View} view
 * @param {Pick<Subject, "id" | "sampleCount">} person
 */
export function personPortrait({ gallery, signal }, { id, sampleCount }) {
  const request = { gallery, subjectId: id, pageSize: 1, crops: true };
  const load = () => fetchPictures(signal, () => call("GalleryService/ListSamples", request, { signal }));
  return sampleCount ? lazyPortrait(signal, async () => (await load())?.samples[0]?.crop) : portrait();
}

/**
 * Gives a function that makes the portrait of one of a person's samples, from its id.
 * @param {View} view
 * @param {string} subjectId
 */
export function samplePortraits({ gallery, signal }, subjectId) {
  return batchedPortraits(signal, async (sampleIds) => {
    const request = { gallery, subjectId, sampleIds, crops: true };
    return (await call("GalleryService/ListSamples", request, { signal })).samples;
  });
}

/**
 * Gives a function that makes the portrait of a visit, from its id.
 * @param {View} view
 */
export function visitPortraits({ gallery, signal }) {
  return batchedPortraits(signal, async (sightingIds) => {
    const { groups } = await call(
      "SightingsService/ListSightings",
      { gallery, sightingIds, crops: true },
      { signal },
    );
    return groups.flatMap(({ sightings }) => sightings);
  });
}

/**
 * Portraits that come into view together are fetched together.
 * @param {AbortSignal} signal
 * @param {(ids: string[]) => Promise<{id: string, crop: string}[]>} load
 */
function batchedPortraits(signal, load) {
  /** @type {{ids: string[], faces: Promise<{id: string, crop: string}[] | undefined>} | undefined} */
  let open;
  const startBatch = () => {
    /** @type {string[]} */
    const ids = [];
    const faces = new Promise((wake) => setTimeout(wake)).then(() => {
      if (open?.ids === ids) open = undefined;
      return fetchPictures(signal, () => load(ids));
    });
    return { ids, faces };
  };
  return (/** @type {string} */ id) =>
    lazyPortrait(signal, async () => {
      if (!open || open.ids.length === PICTURES_PER_CALL) open = startBatch();
      open.ids.push(id);
      return (await open.faces)?.find((face) => face.id === id)?.crop;
    });
}

/**
 * @param {AbortSignal} signal
 * @param {() => Promise<string | undefined>} load
 */
function lazyPortrait(signal, load) {
  const element = portrait();
  element.classList.add("loading");
  whenSeen(element, signal, async () => {
    element.replaceChildren(...portrait(await load()).childNodes);
    element.classList.remove("loading");
  });
  return element;
}

/**
 * Makes a call in its turn, until it succeeds. What has been erased meanwhile gives nothing.
 * @template T
 * @param {AbortSignal} signal
 * @param {() => Promise<T>} load
 */
function fetchPictures(signal, load) {
  const inTurn = () => {
    const result = (queues.shift() ?? Promise.resolve()).then(load).catch(ignoreMissing);
    queues.push(result.catch(() => {}));
    return result;
  };
  return persevere(signal, inTurn, { worthRetrying: (error) => error instanceof ApiError });
}
