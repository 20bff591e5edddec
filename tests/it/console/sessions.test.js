// Signing in and out, and what is left on the screen when a session ends.

import assert from "node:assert/strict";
import { browserTest } from "./support/browser.js";
import { A } from "./support/pictures.js";
import { eventually } from "./support/waiting.js";

browserTest(
  "a link signs in once, ends the session that it replaces, and says when it is spent",
  async ({ site, open }) => {
    const { page, see, press, enter, checkLayout } = await open();
    const kept = () => page.evaluate(() => JSON.stringify([location, localStorage, sessionStorage]));
    const { secret } = await page.evaluate(() => JSON.parse(String(sessionStorage.getItem("rlrc.session"))));
    assert.ok(!(await kept()).includes(site.admin));

    const link = await site.link(await site.token("guard", "viewer"));
    await page.goto(link);
    await see("Viewer role");
    assert.ok(!(await kept()).includes(link.split("code=")[1]));
    assert.deepEqual(await page.context().cookies(), []);
    await eventually(async () => !(await site.accepts(secret)));

    await page.goto(link);
    await see("This link did not work", "dialog");
    await see("You are still signed in as guard");
    await press("Close", "dialog");
    const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
    const light = await background();
    await press("Switch theme");
    assert.notEqual(await background(), light);
    await press("Switch theme");

    await press("Sign out");
    await see("Sign in to rlrc");
    assert.equal(await page.evaluate(() => sessionStorage.getItem("rlrc.session")), null);
    await page.goto("about:blank");
    await page.goto(link);
    await see("This link did not work");
    await enter(await site.token("door", "camera"));
    await see("needs a viewer or admin token");
    await checkLayout();
  },
);

browserTest(
  "a tab whose token is revoked, or whose gallery is deleted, shows no face or name",
  async ({ site, open }) => {
    await site.call("GalleryService/CreateGallery", { gallery: "annex" });
    await site.enroll("Ann Lee", A);
    await site.enroll("Ann Lee", A, "annex");
    const revoked = await open("people", { secret: await site.token("clerk", "admin") });
    const limited = await open("people", { secret: await site.token("porter", "viewer", "annex") });
    await revoked.follow("Ann Lee");
    await revoked.see("Ann Lee", "h1");
    for (const { page } of [revoked, limited]) await page.locator("main img").first().waitFor();
    await revoked.press("Delete");
    await revoked.see("Ann Lee", "dialog");

    await site.call("AccessService/RevokeToken", { name: "clerk" });
    await site.call("GalleryService/DeleteGallery", { gallery: "annex", force: true });
    await revoked.see("Your session has ended");
    await limited.see("has since been deleted");
    for (const { page } of [revoked, limited]) {
      await page.locator("dialog").waitFor({ state: "detached" });
      assert.doesNotMatch(await page.content(), /Ann Lee|data:image/);
    }
  },
);
