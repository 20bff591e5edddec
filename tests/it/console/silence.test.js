// When the daemon does not answer, every page says so, stays usable, and recovers by itself.

import assert from "node:assert/strict";
import { browserTest } from "./support/browser.js";
import { A, B } from "./support/pictures.js";
import { eventually } from "./support/waiting.js";

const OUTAGE = "No connection since";
const RETRY_MS = 2000;
const SECTIONS = ["History", "People", "Try a photo", "Cameras", "Settings", "Live"];

/**
 * Runs `check` when exactly this long has passed on the page's own clock, however busy the machine is.
 * @param {import("playwright-core").Page} page
 * @param {number} seconds
 * @param {() => Promise<unknown>} check
 */
async function after(page, seconds, check) {
  const lead = 500;
  await page.clock.pauseAt((await page.evaluate(() => Date.now())) + lead);
  await page.clock.runFor(seconds * 1000 - lead);
  await check();
  await page.clock.resume();
}

/**
 * Ends the fault, and skips the page's wait until its next try.
 * @param {import("./support/site.js").Site} site
 * @param {import("playwright-core").Page} page
 */
async function mend(site, page) {
  site.relay.mend();
  await page.clock.fastForward(RETRY_MS);
  await page.clock.fastForward(RETRY_MS);
}

browserTest("a hang is shown within ten seconds, and the console stays usable", async ({ site, open }) => {
  await site.enroll("Ann", A);
  await site.enroll("Bob", B);
  const door = await site.camera("door", [A]);
  const { page, see, gone, press, follow, checkLayout } = await open("live", { ownClock: true });
  await see("Ann", ".box");

  site.relay.hang();
  await after(page, 10, async () => {
    await see(OUTAGE);
    await see("No connection", ".camera");
    assert.equal(await page.locator(".box, .badge.good").count(), 0);
  });
  await checkLayout();
  door.show([B]);
  await mend(site, page);
  await see("Bob", ".box");
  await see("Bob", ".feed");
  await gone(OUTAGE);

  site.relay.hang();
  for (const section of SECTIONS) {
    await follow(section, ".sidebar");
    await see(section, "h1");
    await after(page, 10, () => Promise.all([see(OUTAGE), see("This page could not be loaded")]));
  }
  await mend(site, page);
  await see("Bob", ".box");

  // Signing out is immediate, and the daemon is told once it can be.
  const { secret } = await page.evaluate(() => JSON.parse(String(sessionStorage.getItem("rlrc.session"))));
  site.relay.hang();
  await press("Sign out");
  await see("Sign in to rlrc");
  assert.ok(await site.accepts(secret));
  await mend(site, page);
  await eventually(async () => !(await site.accepts(secret)));
});

browserTest(
  "a paused daemon and a proxy's answers are outages, which end by themselves",
  async ({ site, open }) => {
    await site.camera("door", [A]);
    const { page, see, gone } = await open("live", { ownClock: true });
    const faults = [
      () => site.daemon.kill("SIGSTOP"),
      () => site.relay.answer(502, "application/json", `{"code": 502, "error": "Bad Gateway"}`),
      () => site.relay.answer(200, "text/html", "<h1>Welcome to the guest network</h1>"),
      () => site.relay.answer(401, "text/html", "<h1>Sign in to the proxy</h1>"),
    ];
    await see("Unknown", ".box");
    for (const fail of faults) {
      fail();
      await after(page, 10, () => Promise.all([see(OUTAGE), see("No connection", ".camera")]));
      site.daemon.kill("SIGCONT");
      await mend(site, page);
      await see("Unknown", ".box");
      await gone(OUTAGE);
    }

    // The feed can fail alone. It then catches up with what it missed.
    site.relay.hang(/ListEvents/);
    await site.camera("yard", []);
    await after(page, 10, () => see("Events are interrupted"));
    await mend(site, page);
    await see("yard", ".feed");
    await gone("Events are interrupted");
  },
);

browserTest("eight Live tabs of one browser all stay live", async ({ site, open }) => {
  const tabs = [await open()];
  while (tabs.length < 8) tabs.push(await open("live", { beside: tabs[0] }));
  await site.enroll("Ann", A);
  await site.camera("door", [A]);
  for (const { see, page } of tabs) {
    assert.equal(await page.evaluate(() => document.hidden), false);
    await see("Ann", ".box");
    await see("Ann was recognised", ".feed");
  }
  await tabs[0].visit("People");
});
