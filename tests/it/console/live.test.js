// Live: pictures, labels in a crowd, and the feed.

import assert from "node:assert/strict";
import { browserTest } from "./support/browser.js";
import { A, B, EVERYONE } from "./support/pictures.js";
import { intersect } from "./support/rectangles.js";
import { DESKTOP, PHONE } from "./support/tab.js";

browserTest(
  "the picture and the feed follow another admin's renaming and erasing",
  async ({ site, open }) => {
    const [camera, name] = ["<img src=x onerror=alert(1)>", `<b>O'Brien</b> & "李雷"`];
    const { id: subjectId } = await site.enroll("Ann", A);
    const door = await site.camera(camera, [A, B]);
    const { page, see, gone, press } = await open("live", { role: "viewer" });
    await see("1 camera live");
    await see(camera, ".camera");
    await see("Ann", ".box");
    await see("Unknown", ".box");
    await see(/[1-9][\d.]* fps/);
    assert.equal(await page.locator("canvas").getAttribute("width"), "640");
    await see("Ann was recognised", ".feed");
    await press("Enlarge");
    await page.locator(".camera.large").waitFor();

    await site.call("GalleryService/RenameSubject", { subjectId, newName: name });
    await see(`A face is now named ${name} instead of Ann`, ".feed");
    await see(`${name} was recognised`, ".feed");
    await see("O'Brien", ".camera");
    assert.equal(await page.locator("b, img[src=x]").count(), 0);

    await site.call("GalleryService/DeleteSubject", { subjectId });
    await see("Someone who has since been deleted was recognised", ".feed");
    await gone("O'Brien");
    assert.doesNotMatch(await page.content(), /O'Brien|\bAnn\b/);

    door.stop();
    await see("Offline", ".camera");
    await see("0 of 1 camera live");
    assert.equal(await page.locator(".box").count(), 0);
  },
);

browserTest(
  "in a crowd, labels cover no face and no label, and long names are whole",
  async ({ site, open }) => {
    const crowd = EVERYONE.slice(0, 10);
    const names = [
      "Al",
      "María de los Ángeles Fernández-Villaverde",
      "Wolfeschlegelsteinhausenbergerdorff",
      "Ann Lee",
    ];
    const cameras = ["east", "west"].map((side) => `Warehouse building 2, loading dock entrance, ${side}`);
    await Promise.all(names.map((name, place) => site.enroll(name, crowd[place * 2])));
    await site.camera(cameras[0], crowd);
    await site.camera(cameras[1], []);
    const { page, see, checkLayout } = await open();
    await see("2 cameras live");

    for (const size of [DESKTOP, PHONE]) {
      await page.setViewportSize(size);
      // Each name is there in full: on its label, or in the legend under the number that its face has.
      for (const name of names) await see(name, ".camera");
      await page
        .locator(".box")
        .nth(crowd.length - 1)
        .waitFor();
      const faces = await page.locator(".box").evaluateAll((boxes) =>
        boxes.map((box) => {
          const label = /** @type {HTMLElement} */ (box.firstElementChild);
          const [face, place] = [box, label].map((element) => element.getBoundingClientRect().toJSON());
          const isWhole = label.scrollWidth <= label.clientWidth;
          const legend = [...document.querySelectorAll(".legend li")].map((entry) => entry.textContent);
          const isExplained = legend.some((entry) =>
            `${label.textContent}${box.getAttribute("title")}`.startsWith(String(entry)),
          );
          return { face, place, isWhole, isExplained, text: String(label.textContent) };
        }),
      );
      for (const own of faces) {
        assert.ok(own.isWhole && (own.isExplained || !/^\d+$/.test(own.text)), own.text);
        const others = faces.filter((other) => other !== own).flatMap(({ face, place }) => [face, place]);
        assert.ok(
          others.every((other) => !intersect(own.place, other)),
          `${own.text} covers another`,
        );
      }
      const isCut = (/** @type {Element} */ title) =>
        title.scrollWidth > title.clientWidth || title.scrollHeight > title.clientHeight + 1;
      for (const name of cameras) assert.ok(!(await page.getByRole("heading", { name }).evaluate(isCut)));
    }
    await checkLayout();
  },
);
