// People, and a person's page.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { browserTest } from "./support/browser.js";
import { readZip, saved } from "./support/files.js";
import { A, B, C, D, PROBE, lineUp, photo, scene } from "./support/pictures.js";
import { pass } from "./support/visits.js";

const NAME = `<b>O'Brien</b> & "李雷" #1?`;
const LONG_NAME = "Maximiliana Wolfeschlegelsteinhausen-Bergerdorff de la Cruz y Fernández";

/**
 * The name that the daemon gives a sample person, or "".
 * @param {import("./support/site.js").Site} site
 * @param {number} person
 */
async function nameOf(site, person) {
  const image = { encoded: readFileSync(photo(person, PROBE), "base64") };
  return (await site.call("RecognitionService/Identify", { image })).faces[0].subject;
}

browserTest(
  "only the face that the operator chose is stored, and a doubtful one is asked about",
  async ({ site, open }) => {
    const other = await site.enroll(NAME, A);
    const { page, see, gone, press, choose, enter, focused, checkLayout } = await open("people");
    await press("Add person");
    await page.keyboard.type(NAME.toUpperCase());
    await see("Already enrolled", "dialog");
    await page.keyboard.press("Enter");
    await see(/^There is already a person /, "dialog");
    await page.getByLabel("Name", { exact: true }).fill("Sánchez");
    await see("New person", "dialog");
    await checkLayout();
    await enter("");
    await see("this person cannot be recognised");

    // The person stands at the side, and is neither the largest nor the central face.
    await choose(lineUp([C, D, B]));
    await see("There are 3 faces. Which is this person?");
    assert.equal(await page.locator(".face-choice canvas").count(), 3);
    await checkLayout();
    await page.getByRole("button", { name: "Face 3" }).press("Enter");
    await see("This face was stored.");
    await page.locator(".uploads .portrait img").waitFor();
    assert.equal(await focused(), "Undo");
    assert.deepEqual(await Promise.all([B, C, D].map((person) => nameOf(site, person))), ["Sánchez", "", ""]);
    await press("Clear finished");

    await choose(
      photo(B, 1),
      photo(B, 2),
      photo(B, 1),
      scene([]),
      fileURLToPath(import.meta.url),
      lineUp([C, B]),
    );
    await see("2 photos added. 1 photo needs your choice. 2 photos were not added.");
    await see("This picture is already one of the samples.");
    await see("No face was found.");
    await see("3 samples", ".heading");
    await see("Looks like this person", ".face-choice:has-text('Face 2')");
    await page.locator(".face-picker .box").first().click();
    await see("It does not look like this person’s other pictures.");
    await press("Choose another face");
    await press("Leave out");
    assert.equal(await nameOf(site, C), "");
    await press("Undo");
    await see("2 samples", ".heading");
    await press("Clear finished");

    // A dropped photo of someone else takes force, and is then flagged.
    const dataTransfer = await page.evaluateHandle(
      (bytes) => {
        const transfer = new DataTransfer();
        transfer.items.add(new File([new Uint8Array(bytes)], "<b>.jpg"));
        return transfer;
      },
      [...readFileSync(photo(A, 1))],
    );
    await page.dispatchEvent(".drop", "drop", { dataTransfer });
    await see(`It looks like someone else who is enrolled: ${NAME}.`);
    await site.call("GalleryService/RenameSubject", { subjectId: other.id, newName: LONG_NAME });
    await see(`enrolled: ${LONG_NAME}.`);
    await press("Add anyway");
    await see(`Looks more like ${LONG_NAME}`, ".flagged:last-child");
    await checkLayout();
    await press("Delete sample", ".flagged:last-child");
    await press("Delete", "dialog");
    await see("It is no longer a sample.");
    await gone("Looks more like");
    assert.notEqual(await focused(), "");
  },
);

browserTest(
  "uploads outlast a bad connection, and follow what another admin does",
  async ({ site, open }) => {
    const { subject } = await site.call("GalleryService/CreateSubject", { subject: "Ann" });
    const address = `person?id=${subject.id}`;
    const { page, see, press, choose, follow } = await open(address);
    const colleague = await open(address, { role: "admin" });
    const people = async () =>
      (await site.call("GalleryService/ListSubjects")).subjects.map((/** @type {Subject} */ one) => [
        one.name,
        one.sampleCount,
      ]);

    // The daemon stores both photos, and its answers are lost.
    site.relay.loseAnswers(/Enroll/);
    await choose(photo(A, 1), photo(A, 2));
    await see("Not sent yet", ".badge");
    await see("2 samples", ".heading");
    await follow("Live");
    await see("2 photos are not sent yet.", "dialog");
    await press("Stay", "dialog");
    const [question] = await Promise.all([
      page.waitForEvent("dialog"),
      page.evaluate(() => void setTimeout(() => location.reload())),
    ]);
    assert.equal(question.type(), "beforeunload");
    await question.dismiss();

    await colleague.press("Edit");
    await colleague.enter("Ann Lee");
    await see("Ann Lee", "h1");
    site.relay.mend();
    await see(/^2 photos added\.$/);
    assert.deepEqual(await people(), [["Ann Lee", 2]]);

    // A photo that hangs is given up and sent again.
    await page.clock.install();
    site.relay.hang(/Enroll/);
    await Promise.all([page.waitForRequest(/Enroll/), choose(photo(A, 3))]);
    await page.clock.fastForward("01:00");
    await see("Not sent yet", ".badge");
    site.relay.mend();

    await see(/^3 photos added\.$/);

    site.relay.cut(/Enroll/);
    await choose(photo(A, 4), photo(A, 5));
    await see("Not sent yet", ".badge");
    await colleague.press("Delete");
    await colleague.press("Delete", "dialog");
    await colleague.see("Nobody is enrolled yet");
    assert.equal(await colleague.focused(), "People");
    site.relay.mend();
    await see("2 photos were not added.", ".empty");
    assert.doesNotMatch(await page.innerText("main"), /Ann/);
    assert.equal(await page.locator("main img").count(), 0);
    assert.deepEqual(await people(), []);
  },
);

browserTest(
  "a person is edited, exported and merged, and is never taken for a namesake",
  async ({ site, open }) => {
    const [ann, twin] = [await site.enroll("Ann", A), await site.enroll("Twin", B)];
    const visit = await pass(site, "door", A);
    site.relay.cut(/ListSightings/);
    const { page, see, press, checkLayout, focused } = await open(`person?id=${ann.id}`);
    await see("door", ".visits");
    await page.locator(".visits li").scrollIntoViewIfNeeded();
    await page.waitForEvent("requestfailed");
    site.relay.mend();
    await page.locator(".visits img").waitFor();

    // What another admin changes while the form is open stays changed.
    await press("Edit");
    await site.call("GalleryService/UpdateSubject", {
      subjectId: ann.id,
      newName: LONG_NAME,
      metadata: { floor: "3" },
    });
    await page.getByLabel("External id").fill("007");
    await page.getByLabel("Expiry").fill("2099-12-31T17:00");
    await press("Add a detail", "dialog");
    await page.keyboard.type("team");
    await page.getByLabel("Value of the detail").fill("Sales");
    await checkLayout();
    await press("Save", "dialog");
    await see("31 Dec 2099, 17:00", ".facts");
    await see(LONG_NAME, "h1");
    assert.equal(await focused(), "Edit");
    await checkLayout();

    const files = readZip(await saved(page, () => press("Export")));
    const exported = JSON.parse(String(files.get("person.json")));
    assert.deepEqual(
      [exported.name, exported.external_id, exported.metadata],
      [LONG_NAME, "007", { floor: "3", team: "Sales" }],
    );
    assert.deepEqual([exported.samples.length, exported.visits[0].id], [ann.sampleCount, Number(visit.id)]);
    for (const { file } of [...exported.samples, ...exported.visits])
      assert.equal(files.get(file)?.[0], 0xff);
    assert.equal(files.size, ann.sampleCount + 2);

    await site.call("GalleryService/UpdateSubject", {
      subjectId: twin.id,
      newName: LONG_NAME,
      newExternalId: "008",
    });
    await press("Merge");
    await page.keyboard.type(LONG_NAME);
    await see("2 people have this name.", "dialog");
    await page.getByRole("option", { name: "008" }).click();
    await press("Merge", "dialog");
    await see("These two do not look like one person.");
    await page.getByLabel("merge them anyway").check();
    await press("Merge", "dialog");
    await see(`${ann.sampleCount + twin.sampleCount} samples`, ".heading");
    await see("008", ".facts");
    await page.evaluate((id) => (location.hash = `#/person?id=${id}&name=Twin`), ann.id);
    await see("This person is not here");
    assert.equal(await page.getByRole("button", { name: "Delete" }).count(), 0);
  },
);

browserTest("the search, the page and the gallery are in the address", async ({ site, open }) => {
  await site.enroll("Sánchez", B);
  await site.call("GalleryService/CreateGallery", { gallery: "annex" });
  await site.call("GalleryService/CreateSubject", {
    gallery: "annex",
    subject: "Sánchez",
    externalId: "annex-1",
  });
  for (let n = 10; n < 60; n += 1)
    await site.call("GalleryService/CreateSubject", { subject: `Guest ${n} ${n > 10 ? "" : LONG_NAME}` });
  const { page, see, gone, press, follow, checkLayout } = await open("people", { role: "viewer" });
  const controls = page.locator("main :is(button, input):visible:not(.pager *, [type=search])");
  await see("1–48 of 51");
  await checkLayout();
  assert.equal(await controls.count(), 0);
  await press("Next page");
  await see("49–51 of 51");
  site.relay.cut(/ListSamples/);
  await Promise.all([page.waitForEvent("requestfailed"), page.reload()]);
  await see("49–51 of 51");
  site.relay.mend();
  await page.locator(".people img").waitFor();
  await site.call("GalleryService/DeleteSubject", { subject: "Guest 59" });
  await gone("Guest 59");

  await page.keyboard.type("/sanch");
  await see("1 match");
  await follow("Sánchez");
  await page.locator(".samples img").first().waitFor();
  assert.equal(await controls.count(), 0);
  await page.getByLabel("Gallery").selectOption("annex");
  await see("annex-1");
  while (!page.url().includes("#/person?")) await page.goBack();
  await see("5 samples", ".heading");
  assert.equal(await page.getByLabel("Gallery").inputValue(), "default");
  await page.goBack();
  await see("1 match");
  assert.equal(await page.getByRole("searchbox").inputValue(), "sanch");
});
