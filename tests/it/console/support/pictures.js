// Pictures made from the sample faces (AT&T Laboratories Cambridge), as in tests/it/support/faces.rs.

import { execFileSync } from "node:child_process";
import { existsSync, mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

/** Sample people, each with photos 1 to 10. */
export const [A, B, C, D] = [5, 6, 22, 34];
/** Every sample person whose files are whole. */
export const EVERYONE = [A, B, C, D, 10, 11, 12, 16, 18, 26, 27, 35, 40];
/** A photo that tests do not enrol. */
export const PROBE = 7;
const FACE = { width: 92, height: 112 };
const BACKGROUND = 50;

const folder = mkdtempSync(join(tmpdir(), "rlrc-pictures-"));
process.on("exit", () => rmSync(folder, { recursive: true }));

/** @typedef {[person: number, photo: number, x: number, y: number]} Pasted */

/**
 * The path of a small picture with one face.
 * @param {number} person
 * @param {number} number
 * @param {string} [ext]
 */
export function photo(person, number, ext = "jpg") {
  return scene([[person, number, 64, 64]], { width: 220, height: 240, ext });
}

/**
 * The path of a picture with these faces pasted in. FFmpeg picks its format by `ext`.
 * @param {Pasted[]} faces
 * @param {{width?: number, height?: number, ext?: string}} [options]
 */
export function scene(faces, { width = 640, height = 480, ext = "jpg" } = {}) {
  const path = join(folder, `${faces.flat().join("-") || "nobody"}-${width}x${height}.${ext}`);
  if (existsSync(path)) return path;
  const input = Buffer.alloc(width * height, BACKGROUND);
  for (const [person, number, x, y] of faces) {
    const file = readFileSync(join(String(process.env.RLRC_TEST_FACES), `s${person}/${number}.pgm`));
    const pixels = file.subarray(-FACE.width * FACE.height);
    for (let row = 0; row < FACE.height; row += 1) {
      pixels.copy(input, (y + row) * width + x, row * FACE.width, (row + 1) * FACE.width);
    }
  }
  const raw = ["-f", "rawvideo", "-pix_fmt", "gray", "-s", `${width}x${height}`, "-i", "-"];
  const quality = ext === "jpg" ? ["-q:v", "2"] : [];
  execFileSync("ffmpeg", ["-v", "error", ...raw, ...quality, path], { input });
  return path;
}

/**
 * People in a 640x480 picture. Up to three stand well apart, and more stand close together in rows of five.
 * @param {number[]} people
 */
export function lineUp(people) {
  /** @type {(place: number) => [number, number]} */
  const spot = (place) =>
    people.length <= 3 ? [60 + 190 * place, 160] : [50 + 112 * (place % 5), 40 + 140 * Math.floor(place / 5)];
  return scene(people.map((person, place) => [person, PROBE, ...spot(place)]));
}

/**
 * The path of a picture after an FFmpeg filter.
 * @param {string} input
 * @param {string} filter
 * @param {string} output
 */
export function filtered(input, filter, output) {
  execFileSync("ffmpeg", ["-v", "error", "-i", input, "-vf", filter, "-pix_fmt", "yuv420p", output]);
  return output;
}
