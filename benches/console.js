// The browser's side of console.py. Usage: node console.js people|live LINK

import { once } from "node:events";
import { launch } from "../tests/it/console/support/chromium.js";

const ROUNDS = 5;
const [job, link] = process.argv.slice(2);
const browser = await launch();
const page = await browser.newPage();
await page.goto(link);
await page.waitForSelector(".live");

/**
 * The milliseconds from `action` until `selector` is on the page.
 * @param {() => Promise<unknown>} action
 * @param {string} selector
 */
async function time(action, selector) {
  const began = performance.now();
  await action();
  await page.waitForFunction((selector) => document.querySelector(selector), selector);
  return performance.now() - began;
}

if (job === "people") {
  const address = new URL("#/people", link).href;
  for (let round = 0; round < ROUNDS; round += 1) {
    await page.goto("about:blank");
    const opening = await time(() => page.goto(address, { waitUntil: "commit" }), ".people li");
    await page.waitForLoadState("networkidle");
    const searching = await time(() => page.getByRole("searchbox").fill("no such name"), ".empty");
    console.log(JSON.stringify({ opening, searching }));
  }
} else {
  // The Live page stays open until standard input ends.
  console.log("open");
  await once(process.stdin.resume(), "end");
}
await browser.close();
