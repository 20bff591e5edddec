// The console's logic that needs no browser: the files that it writes, periods, and scores.

import assert from "node:assert/strict";
import { test } from "node:test";
import { csvLines } from "../../../src/server/console/static/files/csv.js";
import { zip } from "../../../src/server/console/static/files/zip.js";
import { ageLimit, localTime, spanOf, stayLength } from "../../../src/server/console/static/history/times.js";
import { scoreWriter } from "../../../src/server/console/static/scores.js";
import { readCsv, readZip } from "./support/files.js";

let seed = 1;
/** @param {number} limit The result is a whole number below it. */
const random = (limit) => (seed = (seed * 48271) % 2147483647) % limit;

test("any text survives CSV, and none can start a formula", () => {
  const alphabet = [...`ab李 ,;"'\r\n\t=+-@＝`];
  const text = () => Array.from({ length: random(7) }, () => alphabet[random(alphabet.length)]).join("");
  const rows = Array.from({ length: 2000 }, () => [text(), text(), text()]);
  const read = readCsv(Buffer.from(csvLines(rows)));
  const withoutApostrophes = (/** @type {string[][]} */ all) =>
    all.flat().map((cell) => cell.replaceAll("'", ""));
  assert.deepEqual(withoutApostrophes(read), withoutApostrophes(rows));
  for (const piece of read.flat().flatMap((cell) => cell.split(";"))) {
    assert.doesNotMatch(piece, /^[\s"]*[=+\-@＝]/);
  }
  assert.equal(csvLines([["Anne-Marie", 7, "=1+1"]]), "Anne-Marie,7,'=1+1\r\n");
});

test("an archive opens in another reader, whatever its files hold", async () => {
  const files = [0, 1, 255, 70_000].map((length) => ({
    name: `faces/李 ${length}.jpg`,
    content: Uint8Array.from({ length }, () => random(256)),
  }));
  const archive = Buffer.from((await zip(files)?.arrayBuffer()) ?? new ArrayBuffer(0));
  assert.deepEqual(
    [...readZip(archive)],
    files.map(({ name, content }) => [name, Buffer.from(content)]),
  );
});

test("a day is the calendar's, also when the clocks change", () => {
  process.env.TZ = "Europe/Berlin";
  const span = (/** @type {string} */ period, from = "", to = "") =>
    spanOf({ period, from, to }, new Date("2027-03-29T10:00:00Z"));
  const shortDay = { since: "2027-03-27T23:00:00.000Z", until: "2027-03-28T22:00:00.000Z" };
  assert.deepEqual(span("yesterday"), shortDay);
  assert.deepEqual(span("custom", "2027-03-28", "2027-03-28"), shortDay);
  assert.deepEqual(span("custom", "2027-03-28T00:00", "2027-03-28T23:59"), shortDay);
  assert.deepEqual(span("custom", "soon", "0002-01-01"), { since: undefined, until: undefined });
  assert.equal(localTime("2027-03-28T01:00:00Z"), "2027-03-28T03:00:00");
  assert.deepEqual([0, 59, 75, 4000].map(stayLength), ["under 1 s", "59 s", "1 min 15 s", "1 h 6 min"]);
  assert.deepEqual([3600, 5400, 604_800].map(ageLimit), ["1 hour", "90 minutes", "7 days"]);
});

test("a score is never written the same as a threshold that it misses", () => {
  for (let round = 0; round < 1000; round += 1) {
    const threshold = random(4000) / 1000 - 1;
    const score = threshold - (1 + random(9)) / 10 ** random(8);
    const write = scoreWriter(score, threshold);
    assert.ok(Number(write(score)) < Number(write(threshold)), `${score} and ${threshold}`);
  }
  assert.deepEqual([0.507, 0.512].map(scoreWriter(0.507, 0.512)), ["0.507", "0.512"]);
});
