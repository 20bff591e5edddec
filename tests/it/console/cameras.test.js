// Cameras, and the way from an empty site to a first camera and a first name.

import assert from "node:assert/strict";
import { browserTest } from "./support/browser.js";
import { A, B } from "./support/pictures.js";

const NAME = "<b>Warehouse building 2, loading dock entrance, east";
const PASSWORD = "p@ss/w:rd #1";

/**
 * The one camera's stored settings.
 * @param {import("./support/site.js").Site} site
 * @returns {Promise<CameraSettings>}
 */
const stored = async (site) => (await site.call("CameraService/ListManagedCameras")).cameras[0].settings;

/** @param {{boxes: Box[]} | undefined} zones */
const inPercent = (zones) =>
  zones?.boxes.map(({ x, y, width, height }) =>
    [x, y, width, height].map((share) => Math.round(share * 100)),
  );

browserTest(
  "a newcomer is led to a first camera, with zones, and to a first name",
  async ({ site, open }) => {
    const source = await site.source([A, B], `operator:${PASSWORD}`);
    const { page, see, gone, press, follow, visit, focused, checkLayout } = await open();
    await see("Get started");
    await checkLayout();
    await follow("Add a camera");
    await page.getByLabel("Name", { exact: true }).fill(NAME);
    await page.getByLabel("Address").fill(source.url);
    await page.getByLabel("User").fill("operator");
    await page.getByLabel("Password").fill("wrong");
    await press("Test");
    await see(/password/, ".notice");
    await page.getByLabel("Password").fill(PASSWORD);
    await press("Test");
    await see("A still of 640 × 480 pixels");

    /**
     * Drags between two places, in percent of the picture.
     * @param {number[][]} places
     */
    async function drag(...places) {
      await page.locator(".zones").scrollIntoViewIfNeeded();
      const { x, y, width, height } = /** @type {Box} */ (await page.locator(".zones").boundingBox());
      for (const [index, [left, top]] of places.entries()) {
        await page.mouse.move(x + (width * left) / 100, y + (height * top) / 100, { steps: 4 });
        await page.mouse[index ? "up" : "down"]();
      }
    }
    // The pointer draws a zone, moves it, and pulls its corner out past the picture's edge.
    await drag([10, 20], [30, 60]);
    await drag([20, 40], [12, 40]);
    await drag([22, 60], [33, 104]);
    // The keyboard makes two more, moves and resizes the first of them, and deletes the second.
    await press("Add a zone");
    for (const key of ["ArrowRight", "ArrowRight", "ArrowUp", "Shift+ArrowLeft"])
      await page.keyboard.press(key);
    await page.getByLabel("Zone 2").selectOption("Ignore");
    await page.getByLabel("Left %").last().fill("40");
    await press("Add a zone");
    await page.keyboard.press("Delete");
    assert.equal(await focused(), "2 Ignore");
    await page.getByLabel(/^Off/).check();
    await page.getByText("Advanced").click();
    await checkLayout();

    await follow("People", ".sidebar");
    await see("The camera's settings are not saved");
    await press("Stay", "dialog");
    await page.waitForURL(/add=1/);
    const browserAsks = page.waitForEvent("dialog", (dialog) => dialog.type() === "beforeunload");
    await page.evaluate(() => void setTimeout(() => location.reload()));
    await (await browserAsks).dismiss();
    site.relay.loseAnswers(/AddCamera/);
    await press("Add camera");
    await see("cannot be reached", ".notice");
    site.relay.mend();
    await press("Add camera");
    await see("Live", ".camera-list");
    const settings = await stored(site);
    assert.deepEqual(
      [inPercent(settings.zones), inPercent(settings.ignore)],
      [[[2, 20, 31, 80]], [[40, 24, 49, 50]]],
    );
    assert.equal(settings.liveness, "LIVENESS_RULE_OFF");

    await visit("Live");
    await see("Unknown", ".box");
    assert.equal(await page.locator(".box").count(), 1, "the face outside the zone is passed over");
    await follow("Name a face");
    await page.locator("main img").first().waitFor();
    await site.enroll("Ann", A);
    await visit("Live");
    await see("Ann", ".box");
    await gone("Get started");
  },
);

browserTest("two admins edit, pause and remove a camera, and see why it fails", async ({ site, open }) => {
  const source = await site.source([A], `operator:${PASSWORD}`);
  const zones = { boxes: [{ x: 0, y: 0, width: 0.5, height: 0.8 }] };
  const settings = { source: source.url, user: "operator", password: PASSWORD, zones };
  await site.call("CameraService/AddCamera", { id: NAME, settings });
  const [one, two] = [await open("cameras"), await open("cameras", { role: "admin" })];
  await one.press("Pause");
  await two.see("Paused", ".camera-list");
  await one.see("Resume");
  assert.equal(await one.focused(), "Resume");
  await two.press("Resume");
  await one.see("Live", ".camera-list");

  for (const { follow, see } of [one, two]) {
    await follow("Edit");
    await see("A still of 640 × 480 pixels");
  }
  assert.ok(!(await one.page.content()).includes("video.mjpg"), "the path of an address may be secret");
  await one.page.getByLabel("Smallest face").fill("40");
  await one.page.getByLabel("Rotation").selectOption("90");
  assert.equal(await one.page.locator("canvas").getAttribute("width"), "480");
  await two.page.getByLabel("Smallest face").fill("60");
  await two.page.getByLabel(/^Off/).check();
  await two.press("Save");
  await one.see("Someone else has just changed these too: smallest face");
  assert.ok(await one.page.getByLabel(/^Off/).isChecked());
  await one.press("Save");
  await one.see("Live", ".camera-list");
  const saved = await stored(site);
  assert.deepEqual([saved.minFace, saved.rotation, saved.liveness], [40, 90, "LIVENESS_RULE_OFF"]);
  assert.deepEqual(inPercent(saved.zones), [[20, 0, 80, 50]], "the zone turns with the picture");

  source.stop();
  const viewer = await open("cameras", { role: "viewer" });
  await viewer.see("Failing", ".camera-list");
  assert.equal(await viewer.page.locator("main :is(button, a):visible").count(), 0);
  await one.see(/\w{4}/, ".reason");
  await one.checkLayout();
  await two.visit("Live");
  await two.see("Failing", ".camera");
  await two.follow("Open its settings");
  await two.see("Failing", ".heading");

  await one.press("Remove");
  await one.press("Remove", "dialog");
  await one.see("No cameras yet");
  assert.equal(await one.focused(), "Add a camera");
  await two.see("Not found");
});
