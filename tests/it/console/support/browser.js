// A test with a daemon of its own, and tabs of the one Chromium that its file shares.

import assert from "node:assert/strict";
import { after, test } from "node:test";
import { launch } from "./chromium.js";
import { startSite } from "./site.js";
import { DESKTOP, operate } from "./tab.js";
import { WAIT_TIMEOUT_MS } from "./waiting.js";

/**
 * @typedef {object} TabOptions
 * @property {"admin" | "viewer"} [role] That of a new token, whose name is the role and a number.
 * @property {string} [secret] A token to sign in with instead.
 * @property {import("./tab.js").Tab} [beside] A tab whose browser profile, and so whose connections, it shares.
 * @property {boolean} [ownClock] Lets the test stop and advance the time with `page.clock`.
 * @typedef {(address?: string, options?: TabOptions) => Promise<import("./tab.js").Tab>} Open
 */

const browser = await launch();
after(() => browser.close());

/**
 * @param {string} name
 * @param {(given: {site: import("./site.js").Site, open: Open}) => Promise<void>} body `open` signs a new
 *   tab in, at an address such as "people?q=ann".
 * @param {string[]} [flags] Those of `rlrc serve`.
 */
export function browserTest(name, body, flags = []) {
  test(name, async (context) => {
    const site = await startSite(flags);
    /** @type {string[]} */
    const complaints = [];
    let tokens = 0;

    /** @type {Open} */
    async function open(address = "live", { role, secret, beside, ownClock } = {}) {
      const profile =
        beside?.page.context() ?? (await browser.newContext({ viewport: DESKTOP, locale: "en-GB" }));
      profile.setDefaultTimeout(WAIT_TIMEOUT_MS);
      if (ownClock) await profile.clock.install();
      const tab = operate(await profile.newPage(), site.relay.url, complaints);
      const token = secret ?? (role ? await site.token(`${role} ${(tokens += 1)}`, role) : site.admin);
      await tab.page.goto(`${site.relay.url}/#/${address}`);
      await tab.page.getByLabel("Token").fill(token);
      await tab.page.keyboard.press("Enter");
      await tab.loaded();
      return tab;
    }

    try {
      await body({ site, open });
      assert.deepEqual(complaints, []);
    } catch (error) {
      for (const page of browser.contexts().flatMap((profile) => profile.pages())) {
        context.diagnostic(`${page.url()} shows: ${(await page.innerText("body")).replace(/\s+/g, " ")}`);
      }
      complaints.forEach((complaint) => context.diagnostic(complaint));
      throw error;
    } finally {
      await Promise.all(browser.contexts().map((profile) => profile.close()));
      await site.close();
    }
  });
}
