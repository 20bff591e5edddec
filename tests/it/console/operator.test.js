// An operator's day in the console, while one stranger stands before a camera.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { dirname } from "node:path";
import { browserTest } from "./support/browser.js";
import { A, B, C, PROBE, photo, scene } from "./support/pictures.js";
import { PHONE } from "./support/tab.js";

const CAMERA = "<img src=x onerror=alert(1)>";
const NAME = `<b>O'Brien</b> & "李雷" #1?`;

browserTest("an operator's day", async ({ site, open }) => {
  await site.camera(CAMERA, [A]);
  const { page, see, press, follow, choose, visit, enter } = await open();
  const rlrc = (/** @type {string[]} */ ...args) => site.rlrc(...args)[0];
  const link = await site.link();

  // A link signs in, and leaves nothing behind but a session.
  await page.goto(link);
  await see("1 camera live");
  const kept = await page.evaluate(() => JSON.stringify([location, localStorage, sessionStorage]));
  assert.ok(!kept.includes(link.split("code=")[1]));
  assert.deepEqual(await page.context().cookies(), []);

  // The camera shows its picture, with an unknown face.
  await see(CAMERA, ".camera");
  await see("Unknown", ".box");
  assert.equal(await page.locator("canvas").getAttribute("width"), "640");
  await see(/[1-9][\d.]* fps/);

  // Naming the sighting names the face live.
  await visit("History");
  await see(CAMERA, ".group");
  await page.locator(".group img").first().waitFor();
  await page.getByLabel("Who is this?").focus();
  await enter(NAME);
  await see("No unknown faces");
  await visit("Live");
  await see(/O'Brien/, ".camera");

  // A rename reaches the picture and the feed.
  rlrc("subjects", "rename", NAME, "Ann");
  await see(`A face is now named Ann instead of ${NAME}`, ".feed");
  await see("Ann", ".box");
  await visit("People");
  await follow("Ann");
  await press("Rename");
  await enter(NAME);
  await see(NAME, "h1");

  // Each uploaded photo gets a verdict.
  await visit("People");
  await press("Add person");
  await enter("Sánchez");
  await see("No samples");
  await choose(
    photo(B, 1),
    photo(B, 2),
    photo(B, 3),
    scene([]),
    scene([
      [B, 4, 274, 184],
      [C, 2, 40, 40],
    ]),
  );
  await see("No face was found.");
  await see(/^There are 2 faces\.$/);
  await press("Use the central face");
  await see("4 samples");

  // A dropped photo of someone else takes force, and is then flagged.
  await visit("People");
  await follow(NAME);
  await see(NAME, "h1");
  const bytes = [...readFileSync(photo(B, 1))];
  const dataTransfer = await page.evaluateHandle((bytes) => {
    const transfer = new DataTransfer();
    transfer.items.add(new File([new Uint8Array(bytes)], "<b>.jpg"));
    return transfer;
  }, bytes);
  await page.dispatchEvent(".drop", "drop", { dataTransfer });
  await see(/^It looks like another enrolled person, Sánchez\.$/);
  await press("Add anyway");
  await see("Fits Sánchez better");
  await press("Delete sample", ".flagged:last-child");
  await press("Delete", "dialog");
  await see("1 sample ·");

  // Trying a photo says why.
  await visit("Try a photo");
  await choose(photo(B, PROBE));
  await see("Sánchez", ".answer h2");
  await choose(photo(C, 1));
  await see(/is short of the .* that a name needs/);
  assert.equal(await page.locator(".candidates tbody tr").count(), 2);
  await choose(scene([]));
  await see("No face was found");

  // People are paged, and searched from the keyboard.
  for (let n = 10; n < 60; n += 1) await site.call("GalleryService/CreateSubject", { subject: `Guest ${n}` });
  await visit("People");
  await see("1–48 of 52");
  await press("Next page");
  await see("Sánchez");
  await press("Previous page");
  await see("Guest 10");
  await page.keyboard.type("/sanch");
  await see("1 match");
  assert.deepEqual(await page.locator(".people strong").allTextContents(), ["Sánchez"]);

  // “not this person” takes the name off the face.
  await visit("History");
  await follow("Named");
  await press("Not this person");
  await press("Not this person", "dialog");
  await see("Nobody has been recognised lately");
  await visit("Live");
  await see("Unknown", ".box");

  // The correction is on the person's page, and undoing it brings the name back.
  await visit("People");
  await page.keyboard.type("/Brien");
  await follow(NAME);
  await see("No samples");
  await see("1 sample set aside", ".corrections");
  await press("Undo");
  await press("Undo", "dialog");
  await see("1 sample ·");
  assert.equal(await page.locator(".corrections:visible").count(), 0);
  await visit("Live");
  await see(/O'Brien/, ".camera");
  await visit("History");
  await follow("Named");
  await press("Not this person");
  await press("Not this person", "dialog");
  await see("Nobody has been recognised lately");

  // The corrected face becomes a new person, and deleting them takes the name away.
  rlrc("subjects", "delete", NAME);
  await visit("History");
  await page.locator(".group img").first().waitFor();
  await page.getByLabel("Who is this?").fill(NAME);
  await press("Enrol");
  await see("No unknown faces");
  await visit("Live");
  await see(/O'Brien/, ".camera");
  await visit("People");
  await follow(NAME);
  const { id } = rlrc("sightings", "list");
  await press("Delete");
  await press("Delete", "dialog");
  await see("51 people");
  await visit("Live");
  await see("Unknown", ".box");
  assert.notEqual(rlrc("sightings", "list")?.id, id);

  // Galleries and themes switch, and every page fits a phone.
  rlrc("gallery", "create", "<b>annex");
  await page.setViewportSize(PHONE);
  for (const section of ["History", "Live", "Try a photo", "People"]) {
    await visit(section);
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), PHONE.width, section);
  }
  await page.getByLabel("Gallery").selectOption("<b>annex");
  await see("Nobody is enrolled yet");
  await page.getByLabel("Gallery").selectOption("default");
  await see("51 people");
  const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  const light = await background();
  await press("Switch theme");
  assert.notEqual(await background(), light);

  // After signing out, neither the link nor a camera's token signs in.
  await press("Sign out");
  await see("Sign in to rlrc");
  assert.equal(await page.evaluate(() => sessionStorage.getItem("rlrc.session")), null);
  await page.goto(link);
  await see("This link did not work");
  await enter(rlrc("tokens", "create", "door", "--role", "camera").secret);
  await see("needs a viewer or admin token");

  // A viewer sees no control that changes anything.
  await page.getByLabel("Token").clear();
  await enter(rlrc("tokens", "create", "guard", "--role", "viewer").secret);
  await see(CAMERA, ".camera");
  rlrc("stream", dirname(photo(B, 1)), "--every-frame");
  const controls = page.locator("main :is(button, input):visible:not(.pager *, [type=search])");
  await visit("History");
  await page.locator(".group img").first().waitFor();
  assert.equal(await controls.count(), 0);
  await visit("People");
  assert.equal(await controls.count(), 0);
  await page.keyboard.type("/sanch");
  await follow("Sánchez");
  await page.locator(".samples img").first().waitFor();
  assert.equal(await controls.count(), 0);

  // Revoking the token signs its holder out.
  rlrc("tokens", "revoke", "guard");
  await see("Your session has ended");
});
