// An address holds its gallery, and opens nothing else.

import assert from "node:assert/strict";
import { browserTest } from "./support/browser.js";

const ANNEX = "<b>annex & co?";

browserTest(
  "Back and a reload return to the same gallery, person, search and page",
  async ({ site, open }) => {
    /** @type {(gallery: string, subject: string) => Promise<Subject>} */
    const create = async (gallery, subject) =>
      (await site.call("GalleryService/CreateSubject", { gallery, subject })).subject;
    await site.call("GalleryService/CreateGallery", { gallery: ANNEX });
    const [ours, theirs] = [await create("default", "Ann Lee"), await create(ANNEX, "Ann Lee")];
    await create("default", "Bob");
    const { page, see, gone, follow, loaded, focused } = await open("people");
    const params = () => Object.fromEntries(new URLSearchParams(page.url().split("?")[1]));
    const picker = page.getByRole("combobox", { name: "Gallery" });

    await page.getByRole("searchbox").fill("ann");
    await gone("Bob");
    await follow("Ann Lee");
    await see("Ann Lee", "h1");
    assert.deepEqual([params().gallery, params().id], ["default", ours.id]);
    await picker.focus();
    await picker.selectOption(ANNEX);
    await see("1 person");
    assert.equal(await focused(), "Gallery");
    assert.deepEqual(params(), { gallery: ANNEX });

    await page.goBack();
    await see("Ann Lee", "h1");
    assert.deepEqual([await picker.inputValue(), params().id], ["default", ours.id]);
    await page.goBack();
    await page.reload();
    await see("1 match");
    assert.equal(await page.getByRole("searchbox").inputValue(), "ann");

    // A person's id opens nobody in another gallery, and a gallery that is missing is not replaced by another.
    await page.goto(`${site.relay.url}/#/person?gallery=default&id=${theirs.id}`);
    await see("This person is not here");
    assert.equal(await page.getByRole("button", { name: "Delete" }).count(), 0);
    await page.goto(`${site.relay.url}/#/people?${new URLSearchParams({ gallery: ANNEX })}`);
    await see("Ann Lee");
    await site.call("GalleryService/DeleteGallery", { gallery: ANNEX, force: true });
    await see("No such gallery");
    await gone("Ann Lee");
    await follow("Go to Live");
    await page.waitForURL(/#\/live\?gallery=default$/);
    await page.goto(`${site.relay.url}/#/no-such-page`);
    await page.waitForURL(/#\/live\?gallery=default$/);
    await loaded();
  },
);
