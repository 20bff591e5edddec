// An operator's day in the console. tests/it/console.rs runs this while one stranger stands before a camera.
// Usage: node operator.js RLRC PHOTOS

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { launch } from "./chromium.js";

const [program, photos] = process.argv.slice(2);
const CAMERA = "<img src=x onerror=alert(1)>";
const NAME = `<b>O'Brien</b> & "李雷" #1?`;
const PHONE = { width: 360, height: 740 };

const browser = await launch();
const page = await browser.newPage();
/** @type {string[]} */
const complaints = [];
page.on(
  "console",
  (message) => ["error", "warning"].includes(message.type()) && complaints.push(message.text()),
);
page.on("pageerror", (error) => complaints.push(String(error)));
page.on("dialog", () => complaints.push("markup ran"));
const origins = new Set();
page.on(
  "request",
  (request) => request.url().startsWith("http") && origins.add(new URL(request.url()).origin),
);

const rlrc = (/** @type {string[]} */ ...args) =>
  JSON.parse(
    execFileSync(program, [...args, "--json"])
      .toString()
      .split("\n")[0] || "null",
  );
const see = (/** @type {string | RegExp} */ text, within = "body") =>
  page.locator(within).getByText(text).filter({ visible: true }).first().waitFor();
const press = (/** @type {string} */ name, within = "#app") =>
  page.locator(within).getByRole("button", { name, exact: true }).first().click();
const follow = (/** @type {string} */ name) => page.getByRole("link", { name }).first().click();
const choose = (/** @type {string[]} */ ...files) =>
  page.locator("input[type=file]").setInputFiles(files.map((file) => join(photos, file)));

/** @param {string} section */
async function visit(section) {
  await follow(section);
  await page.getByRole("heading", { name: section, level: 1 }).waitFor();
}

/** @param {string} text Goes to whatever has the focus. */
async function enter(text) {
  await page.keyboard.type(text);
  await page.keyboard.press("Enter");
}

/**
 * @param {string} name
 * @param {() => Promise<void>} action
 * @param {number[]} [refusals] The HTTP failures that it provokes, which browsers log.
 */
async function step(name, action, refusals = []) {
  console.log(name);
  await action();
  const logged = complaints.splice(0).map((text) => Number(/status of (\d+)/.exec(text)?.[1]) || text);
  assert.deepEqual([...new Set(logged)], refusals);
  assert.equal(await page.locator("b, img[src=x]").count(), 0);
}

const { link } = rlrc("console");

await step("a link signs in, and leaves nothing behind but a session", async () => {
  await page.goto(link);
  await see("1 camera connected");
  const kept = await page.evaluate(() => JSON.stringify([location, localStorage, sessionStorage]));
  assert.ok(!kept.includes(link.split("code=")[1]));
  assert.deepEqual(await page.context().cookies(), []);
});

await step("the camera shows its picture, with an unknown face", async () => {
  await see(CAMERA, ".camera");
  await see("Unknown", ".box");
  assert.equal(await page.locator("canvas").getAttribute("width"), "640");
  await see(/[1-9][\d.]* fps/);
});

await step("naming the sighting names the face live", async () => {
  await visit("Sightings");
  await see(CAMERA, ".group");
  await page.locator(".group img").first().waitFor();
  await page.getByLabel("Who is this?").focus();
  await enter(NAME);
  await see("No unknown faces");
  await visit("Live");
  await see(NAME, ".box");
});

await step("a rename reaches the picture and the feed", async () => {
  rlrc("subjects", "rename", NAME, "Ann");
  await see(`Ann had been named as ${NAME}`, ".feed");
  await see("Ann", ".box");
  await visit("People");
  await follow("Ann");
  await press("Rename");
  await enter(NAME);
  await see(NAME, "h1");
});

await step("each uploaded photo gets a verdict", async () => {
  await visit("People");
  await press("Add person");
  await enter("Sánchez");
  await see("No samples");
  await choose("b1.jpg", "b2.jpg", "b3.jpg", "nobody.jpg", "pair.jpg");
  await see("No face was found.");
  await see(/^There are 2 faces\.$/);
  await press("Use the central face");
  await see("4 samples");
});

await step("a dropped photo of someone else takes force, and is then flagged", async () => {
  await visit("People");
  await follow(NAME);
  await see(NAME, "h1");
  const bytes = [...readFileSync(join(photos, "b1.jpg"))];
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
});

await step("trying a photo says why", async () => {
  await visit("Try a photo");
  await choose("b-probe.jpg");
  await see("Sánchez", ".answer h2");
  await choose("stranger.jpg");
  await see(/is short of the .* that a name needs/);
  assert.equal(await page.locator(".candidates tbody tr").count(), 2);
  await choose("nobody.jpg");
  await see("No face was found");
});

await step("people are paged, and searched from the keyboard", async () => {
  await page.evaluate(async (api) => {
    const { call } = await import(api);
    for (let n = 10; n < 60; n += 1) await call("GalleryService/CreateSubject", { subject: `Guest ${n}` });
  }, new URL("static/api.js", link).href);
  await visit("People");
  await see("1–48 of 52");
  await press("Next page");
  await see("Sánchez");
  await press("Previous page");
  await see("Guest 10");
  await page.keyboard.type("/sanch");
  await see("1 match");
  assert.deepEqual(await page.locator(".people strong").allTextContents(), ["Sánchez"]);
});

await step("“not this person” takes the name off the face", async () => {
  await visit("Sightings");
  await follow("Named");
  await press("Not this person");
  await press("Not this person", "dialog");
  await see("Nobody has been recognised lately");
  await visit("Live");
  await see("Unknown", ".box");
});

await step("the correction is on the person's page, and undoing it brings the name back", async () => {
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
  await see(NAME, ".box");
  await visit("Sightings");
  await follow("Named");
  await press("Not this person");
  await press("Not this person", "dialog");
  await see("Nobody has been recognised lately");
});

await step("the corrected face becomes a new person, and deleting them takes the name away", async () => {
  rlrc("subjects", "delete", NAME);
  await visit("Sightings");
  await page.locator(".group img").first().waitFor();
  await page.getByLabel("Who is this?").fill(NAME);
  await press("Enrol");
  await see("No unknown faces");
  await visit("Live");
  await see(NAME, ".box");
  await visit("People");
  await follow(NAME);
  const { id } = rlrc("sightings", "list");
  await press("Delete");
  await press("Delete", "dialog");
  await see("51 people");
  await visit("Live");
  await see("Unknown", ".box");
  assert.notEqual(rlrc("sightings", "list")?.id, id);
});

await step("galleries and themes switch, and every page fits a phone", async () => {
  rlrc("gallery", "create", "<b>annex");
  await page.setViewportSize(PHONE);
  for (const section of ["Sightings", "Live", "Try a photo", "People"]) {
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
});

await step(
  "after signing out, neither the link nor a camera's token signs in",
  async () => {
    await press("Sign out");
    await see("Sign in to rlrc");
    assert.equal(await page.evaluate(() => sessionStorage.getItem("rlrc.session")), null);
    await page.goto(link);
    await see("This link did not work");
    await enter(rlrc("tokens", "create", "door", "--role", "camera").secret);
    await see("needs a viewer or admin token");
  },
  [401, 403],
);

await step("a viewer sees no control that changes anything", async () => {
  await page.getByLabel("Token").clear();
  await enter(rlrc("tokens", "create", "guard", "--role", "viewer").secret);
  await see(CAMERA, ".camera");
  rlrc("stream", photos, "--every-frame");
  const controls = page.locator("main :is(button, input):visible:not(.pager *, [type=search])");
  await visit("Sightings");
  await page.locator(".group img").first().waitFor();
  assert.equal(await controls.count(), 0);
  await visit("People");
  assert.equal(await controls.count(), 0);
  await page.keyboard.type("/sanch");
  await follow("Sánchez");
  await page.locator(".samples img").first().waitFor();
  assert.equal(await controls.count(), 0);
});

await step(
  "revoking the token signs its holder out",
  async () => {
    rlrc("tokens", "revoke", "guard");
    await follow("Live");
    await see("Your session has ended");
  },
  [401],
);

assert.deepEqual([...origins], [new URL(link).origin]);
await browser.close();
