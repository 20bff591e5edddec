// All that is held on one person, as a ZIP of the files that `rlrc subjects export` writes.

import { ApiError, Code, call, decodeBase64 } from "../api.js";
import { isJpeg } from "../faces.js";
import { zip } from "../files/zip.js";
import { count } from "../format.js";
import { livenessWord } from "../history/words.js";
import { pages } from "../retries.js";

/** The daemon's limit on a page of visits with their pictures. */
const VISITS_PER_PAGE = 128;

/**
 * @param {OfPerson} person
 * @param {import("../files/download-button.js").Job} job
 */
export async function exportPerson(person, { signal, fetch, report }) {
  const { gallery, subjectId } = person;
  /** @type {Parameters<typeof zip>[0]} */
  const files = [];
  /** Adds a picture to the archive, and returns its path there. */
  const save = (/** @type {string} */ folder, /** @type {{id: string, crop: string}} */ { id, crop }) => {
    if (!crop) return null;
    const name = `${folder}/${id}.${isJpeg(crop) ? "jpg" : "png"}`;
    files.push({ name, content: decodeBase64(crop) });
    report(`${count(files.length, "picture")} so far…`);
    return name;
  };

  /** @type {Record<"samples" | "corrections" | "changes" | "visits", object[]>} */
  const lists = { samples: [], corrections: [], changes: [], visits: [] };
  let details = {};
  const loadFaces = (/** @type {string} */ pageToken) =>
    fetch(() => call("GalleryService/ExportSubject", { ...person, pageToken }, { signal }));
  for await (const { subject, faces, changes } of pages(loadFaces)) {
    details = describe(subject);
    lists.changes.push(...changes.map(({ time, actor, action }) => ({ time, actor, action })));
    for (const face of faces) {
      const { id, createTime: created, quality, model, embedding } = face;
      const kind = face.rejected ? "corrections" : "samples";
      lists[kind].push({ id: Number(id), file: save(kind, face), created, quality, model, embedding });
    }
  }
  const loadVisits = (/** @type {string} */ pageToken) => {
    const query = { subjectId, crops: true, pageSize: VISITS_PER_PAGE, pageToken };
    return fetch(() => call("HistoryService/ListVisits", { gallery, query }, { signal }));
  };
  for await (const { visits } of pages(loadVisits)) {
    for (const visit of visits) {
      const { id, camera, startTime: start, endTime: end, live } = visit;
      const liveness = livenessWord(visit.liveness) || null;
      lists.visits.push({ id: Number(id), file: save("visits", visit), camera, start, end, live, liveness });
    }
  }

  const text = `${JSON.stringify({ ...details, gallery, ...lists }, null, 2)}\n`;
  const content = zip([{ name: "person.json", content: new TextEncoder().encode(text) }, ...files]);
  const message = "there is too much for one archive: use “rlrc subjects export”";
  if (!content) throw new ApiError({ code: Code.TOO_LARGE, message });
  return { name: `person-${subjectId}.zip`, content };
}

/** @param {Subject} subject */
function describe({ id, name, externalId, metadata, createTime, expireTime }) {
  return {
    id: Number(id),
    name,
    external_id: externalId || null,
    metadata,
    created: createTime,
    expires: expireTime ?? null,
  };
}
