// Try a photo.

import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { browserTest } from "./support/browser.js";
import { A, B, C, EVERYONE, PROBE, filtered, lineUp, photo, scene } from "./support/pictures.js";

const LONG_NAME = "Maximiliana Wolfeschlegelsteinhausen-Bergerdorff de la Cruz y Fernández";

/**
 * The path of a 640x480 picture as a WebP that is stored on its side, with the EXIF tag that sets it upright.
 * @param {string} input
 * @param {string} output
 */
function sidewaysWebp(input, output) {
  const chunk = (/** @type {string} */ kind, /** @type {Buffer} */ body) => {
    const header = Buffer.from(`${kind}size`);
    header.writeUInt32LE(body.length, 4);
    return Buffer.concat([header, body]);
  };
  const pixels = readFileSync(filtered(input, "transpose=cclock", output)).subarray("RIFFsizeWEBP".length);
  // The flag that says there is EXIF data, and then each side less one.
  const extended = Buffer.from([8, ...new Uint8Array(9)]);
  extended.writeUIntLE(479, 4, 3);
  extended.writeUIntLE(639, 7, 3);
  const turnClockwise = Buffer.from("4d4d002a00000008000101120003000000010006000000000000", "hex");
  const parts = [Buffer.from("WEBP"), chunk("VP8X", extended), pixels, chunk("EXIF", turnClockwise)];
  writeFileSync(output, chunk("RIFF", Buffer.concat(parts)));
  return output;
}

browserTest("each face of a photo has its picture, its own label and its reason", async ({ site, open }) => {
  const [ann] = [await site.enroll("<b>Ann</b>", A), await site.enroll(LONG_NAME, B)];
  const { page, see, gone, choose, checkLayout } = await open("try", { role: "viewer" });
  await choose(photo(C, 1));
  await see(/^It is most like .*, but not enough: it scores \S+, and a name needs more than \S+\.$/);
  assert.equal(await page.locator(".candidates tbody tr").count(), 2);
  await checkLayout();
  await choose(scene([]));
  await see("No face was found");
  await choose(filtered(photo(A, PROBE), "scale=68:74,pad=320:240:120:80", join(site.home, "small.png")));
  await see("The face is too small, so it");
  await choose(filtered(photo(A, PROBE), "gblur=sigma=4", join(site.home, "blurred.png")));
  await see("The face is blurred, so it");

  // The picture is upright, and the card shows the part of it that has the face, whatever the format.
  const atTheSide = (/** @type {string} */ ext) => scene([[B, PROBE, 500, 40]], { ext });
  for (const file of [atTheSide("tiff"), sidewaysWebp(atTheSide("png"), join(site.home, "sideways.webp"))]) {
    await choose(file);
    await see(LONG_NAME, ".answer h2");
    const drawn = await page.evaluate(() => {
      const { naturalWidth, naturalHeight } = /** @type {HTMLImageElement} */ (
        document.querySelector(".screen img")
      );
      const canvas = /** @type {HTMLCanvasElement} */ (document.querySelector(".answer canvas"));
      const middle = canvas.getContext("2d")?.getImageData(canvas.width / 2, canvas.height / 2, 1, 1);
      return [naturalWidth, naturalHeight, Number(middle?.data[0]) > 100];
    });
    assert.deepEqual(drawn, [640, 480, true], file);
  }

  site.relay.cut(/Identify/);
  await choose(lineUp(EVERYONE));
  await see("Try again");
  site.relay.mend();
  await see("13 faces, 2 named");
  assert.deepEqual((await page.locator(".answer h2").allInnerTexts()).slice(0, 3), [
    "1. <b>Ann</b>",
    `2. ${LONG_NAME}`,
    "3. No name",
  ]);
  assert.equal(await page.locator(".answer canvas").count(), EVERYONE.length);
  await see("1. <b>Ann</b>", ".box");
  const rects = (/** @type {string} */ selector) =>
    page.$$eval(selector, (all) => all.map((one) => one.getBoundingClientRect().toJSON()));
  const [labels, boxes] = [await rects(".box .label"), await rects(".box")];
  labels.forEach((label, own) => {
    for (const other of [...labels, ...boxes].filter((_, index) => index % labels.length !== own)) {
      const isClear =
        label.right <= other.left ||
        other.right <= label.left ||
        label.bottom <= other.top ||
        other.bottom <= label.top;
      assert.ok(isClear, `label ${own + 1} covers another label or face`);
    }
  });
  await checkLayout();

  await site.call("GalleryService/DeleteSubject", { subjectId: ann.id });
  await see("13 faces, 1 named");
  await gone("Ann");
});
