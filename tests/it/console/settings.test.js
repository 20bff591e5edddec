// Settings: galleries, tokens, the audit log and backups.

import assert from "node:assert/strict";
import { join } from "node:path";
import { browserTest } from "./support/browser.js";
import { A } from "./support/pictures.js";

const LONG = "<b>Contractors and visitors of the north-eastern distribution centre";

browserTest(
  "two admins create, adjust and delete a gallery, and a viewer only sees it",
  async ({ site, open }) => {
    const [one, two] = [await open("settings"), await open("settings", { role: "admin" })];
    const row = ".gallery:has-text('Contractors')";
    await one.press("New gallery");
    await one.enter(LONG);
    await two.see("For 7 days, up to 1 GiB", row);

    await one.press("Change: stranger rate", row);
    await one.page.keyboard.type("0.07");
    await one.see("1 in 1,429 strangers may get a name");
    await one.press("Save", "dialog");
    await two.see("0.07%", row);
    assert.equal(await one.focused(), "Change: stranger rate");

    // Each changes one limit in a dialog that is open at the same time, and neither undoes the other's.
    for (const { press } of [one, two]) await press("Change: visits are kept", row);
    await one.page.getByLabel("Keep each visit for", { exact: true }).fill("2");
    await one.see("Saving erases the visits beyond the new limit");
    await one.checkLayout();
    await two.page.getByLabel("Use at most", { exact: true }).fill("3");
    for (const { press } of [one, two]) await press("Save", "dialog");
    await one.see("For 2 days, up to 3 GiB", row);
    const { retention } = await site.call("HistoryService/GetRetention", { gallery: LONG });
    assert.deepEqual([retention.maxAge, retention.maxBytes], ["172800s", String(3 * 2 ** 30)]);
    await one.checkLayout();

    const viewer = await open("settings?part=tokens", { role: "viewer" });
    await viewer.see("0.07%", row);
    assert.equal(await viewer.page.locator("main :is(button, a):visible").count(), 0);
    await two.press("Change: stranger rate", row);
    await two.page.getByLabel("Stranger rate, in percent").clear();
    await two.press("Save", "dialog");
    await two.see("0.25% (the daemon's)", row);

    await two.press("Delete", row);
    await two.enter("default");
    assert.equal((await site.call("GalleryService/ListGalleries")).galleries.length, 2);
    await two.page.getByLabel("Type its name to confirm").fill(LONG);
    await two.press("Delete", "dialog");
    for (const { gone } of [one, two, viewer]) await gone("Contractors");
    assert.notEqual(await two.focused(), "");
  },
);

browserTest(
  "a token is made and revoked, the log tells of it, and a backup restores",
  async ({ site, open }) => {
    for (let n = 0; n < 25; n += 1)
      await site.call("GalleryService/CreateSubject", { subject: `Guest ${n}` });
    const { id: subjectId } = await site.enroll("Ann Lee", A);
    const { page, see, gone, press, follow, focused, checkLayout } = await open("settings?part=tokens");

    await press("New token");
    await page.keyboard.type(LONG);
    await page.getByLabel("Role").selectOption("Camera");
    await page.getByLabel("Camera names").fill("door\nyard, north\n");
    await page.getByLabel("Expires").selectOption("In 30 days");
    await press("Create", "dialog");
    const secret = await page.getByLabel("Token", { exact: true }).inputValue();
    await press("Done", "dialog");
    await see("As door, yard, north");
    assert.ok(await site.accepts(secret));
    const [made] = (await site.call("AccessService/ListTokens")).tokens;
    assert.deepEqual([made.role, made.cameras], ["ROLE_CAMERA", ["door", "yard, north"]]);
    assert.equal(Math.round((Date.parse(made.expireTime) - Date.now()) / 86_400_000), 30);
    await checkLayout();
    await press("Revoke", "tr:has-text('Contractors')");
    await press("Revoke", "dialog");
    await gone("Contractors");
    assert.ok(!(await site.accepts(secret)));
    assert.equal(await focused(), "Revoke");
    await press("Revoke");
    await see("you will be signed out");
    await press("Revoke", "dialog");
    await see(/only .*admin/, "dialog");
    await press("Cancel", "dialog");

    // A change that the page fails to follow is not passed over in silence.
    site.relay.cut(/ListTokens/);
    await site.token("night shift", "viewer");
    await see("This page may be out of date");
    site.relay.mend();
    await see("night shift");
    await gone("This page may be out of date");

    await follow("Backup");
    site.relay.answer(
      200,
      "application/x-ndjson",
      `{"data": "${btoa("the first piece of a backup, and no more of it")}"}\n`,
      /Backup/,
    );
    await press("Download a backup");
    await see("No backup was saved. The file was cut short.");
    await checkLayout();
    site.relay.mend();
    const [download] = await Promise.all([page.waitForEvent("download"), press("Download a backup")]);
    const file = join(site.home, download.suggestedFilename());
    await download.saveAs(file);

    await follow("Audit log");
    await see("Revoked a token");
    await see("Ann Lee", "tr:has-text('Added samples')");
    await checkLayout();
    await site.call("GalleryService/DeleteSubject", { subjectId });
    await see("No longer enrolled", "tr:has-text('Added samples')");
    await gone("Ann Lee");
    await follow("Older");
    await page.reload();
    await see(/^Guest 0$/);
    await gone("Revoked a token");

    site.rlrc("restore", file, "--replace");
    assert.equal((await site.call("GalleryService/GetSubject", { subjectId })).subject.name, "Ann Lee");
  },
);
