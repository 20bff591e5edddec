// Visits for a test's site: real ones, and copies of those at other times.

import { execFileSync } from "node:child_process";
import { copyFileSync, mkdtempSync } from "node:fs";
import { join } from "node:path";
import { PROBE, scene } from "./pictures.js";

const FRAMES = 10;
/** Takes the database's path, and a list of copies on its standard input. */
const COPY_VISITS = `
import json, sqlite3, sys
with sqlite3.connect(sys.argv[1], timeout=30) as db:
    db.row_factory = sqlite3.Row
    for original, changes in json.load(sys.stdin):
        new_id = db.execute("SELECT MIN(id) - 1 FROM visits").fetchone()[0]
        for table, key, changed in [("visits", "id", changes), ("visit_faces", "visit_id", {})]:
            row = dict(db.execute(f"SELECT * FROM {table} WHERE {key} = ?", [original]).fetchone())
            row |= changed | {key: new_id}
            db.execute(f"INSERT INTO {table} VALUES ({', '.join('?' * len(row))})", list(row.values()))
`;

/**
 * One sample person passes a camera, in a recording.
 * @param {import("./site.js").Site} site
 * @param {string} camera
 * @param {number} person
 * @param {number} number Which of their photos the camera sees.
 */
export function pass(site, camera, person, number = PROBE) {
  return record(site, camera, scene([[person, number, 114, 64]], { width: 320, height: 240 }));
}

/**
 * A camera's recording of one JPEG, and the visit that it gives.
 * @param {import("./site.js").Site} site
 * @param {string} camera
 * @param {string} frame
 * @returns {Promise<Visit>}
 */
export async function record(site, camera, frame) {
  const folder = mkdtempSync(join(site.home, "frames-"));
  for (let index = 0; index < FRAMES; index += 1) copyFileSync(frame, join(folder, `${index}.jpg`));
  site.rlrc("stream", folder, "--camera", camera, "--every-frame");
  return (await site.call("HistoryService/ListVisits", { query: { camera } })).visits[0];
}

/**
 * Stores copies of visits, as a live camera would have at other times. No call can do this.
 * @param {import("./site.js").Site} site
 * @param {{of: Visit, start: Date, seconds?: number, camera?: string, isSpoof?: boolean}[]} copies
 */
export function copyVisits(site, copies) {
  const rows = copies.map(({ of, start, seconds = 5, camera = of.camera, isSpoof }) => {
    const started = start.getTime() * 1000;
    const spoof = isSpoof && { outcome: "spoof", liveness: "spoof", subject_id: null, named: 0 };
    return [of.id, { camera, live: 1, started, pictured: started, ended: started + seconds * 1e6, ...spoof }];
  });
  execFileSync("python3", ["-c", COPY_VISITS, join(site.home, "data/rlrc.db")], {
    input: JSON.stringify(rows),
  });
}
