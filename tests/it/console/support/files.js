// The files that the console saves, opened by readers that are not its own.

import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";

/**
 * @param {string} program It has the file's bytes as `data`, and sets `result`.
 * @param {Buffer} input
 */
function python(program, input) {
  const whole = `import csv, io, json, sys, zipfile\ndata = sys.stdin.buffer.read()\n${program}\njson.dump(result, sys.stdout)`;
  return JSON.parse(execFileSync("python3", ["-c", whole], { input, maxBuffer: Infinity }).toString());
}

/**
 * @param {Buffer} file
 * @returns {string[][]}
 */
export function readCsv(file) {
  return python(`result = list(csv.reader(io.StringIO(data.decode("utf-8-sig"), newline="")))`, file);
}

/**
 * Each file's name and bytes, which must agree with their checksum.
 * @param {Buffer} file
 */
export function readZip(file) {
  const program = `archive = zipfile.ZipFile(io.BytesIO(data))\nresult = [[name, archive.read(name).hex()] for name in archive.namelist()]`;
  const files = /** @type {[string, string][]} */ (python(program, file));
  return new Map(files.map(([name, hex]) => [name, Buffer.from(hex, "hex")]));
}

/**
 * The file that `action` makes the browser save.
 * @param {import("playwright-core").Page} page
 * @param {() => Promise<unknown>} action
 */
export async function saved(page, action) {
  const [download] = await Promise.all([page.waitForEvent("download"), action()]);
  return readFileSync(await download.path());
}
