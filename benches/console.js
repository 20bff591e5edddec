// The browser's side of console.py. Usage: node console.js people|history|live LINK

import { once } from "node:events";
import { launch } from "../tests/it/console/support/chromium.js";

const ROUNDS = 5;
const [job, link] = process.argv.slice(2);
const browser = await launch();
const page = await browser.newPage();
await page.goto(link);
await page.waitForSelector(".page:not([aria-busy]) h1");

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
    const shown = ".empty:not([hidden] *)";
    const searching = await time(() => page.getByRole("searchbox").fill("no such name"), shown);
    console.log(JSON.stringify({ opening, searching }));
  }
} else if (job === "history") {
  const go = (/** @type {string} */ address) => () =>
    page.evaluate((hash) => (location.hash = hash), address);
  for (let round = 0; round < ROUNDS; round += 1) {
    await page.goto("about:blank");
    const address = new URL("#/history", link).href;
    const fromBlank = await time(() => page.goto(address, { waitUntil: "commit" }), ".visits li");
    await page.waitForLoadState("networkidle");
    const strangers = await time(go("#/history?view=strangers&came=again"), ".stranger");
    const attendance = await time(go("#/history?view=attendance&period=yesterday"), ".attendance td");
    const filtered = await time(go("#/history?camera=camera-3&outcome=unknown&period=week"), ".visits li");
    await time(go("#/try"), ".drop");
    const fromPage = await time(go("#/history"), ".visits li");
    console.log(JSON.stringify({ fromBlank, fromPage, filtered, strangers, attendance }));
  }
} else {
  // The Live page stays open until standard input ends.
  console.log("open");
  await once(process.stdin.resume(), "end");
}
await browser.close();
