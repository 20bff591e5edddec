// History: finding visits, and naming and correcting them.

import assert from "node:assert/strict";
import { join } from "node:path";
import { browserTest } from "./support/browser.js";
import { readCsv, saved } from "./support/files.js";
import { A, B, C, D, filtered, lineUp, photo, scene } from "./support/pictures.js";
import { copyVisits, pass, record } from "./support/visits.js";

const FORMULA = `=HYPERLINK("x"), <b>Ann</b>`;
const [DOCK_2, DOCK_3] = [2, 3].map((door) => `Warehouse loading dock, north entrance, door ${door}`);
const MARKUP = "<img src=x onerror=alert(1)>";

/** A time on one of the last few days, where the tests and their browser are. */
function daysAgo(/** @type {number} */ days, /** @type {number} */ hours, minutes = 0) {
  const now = new Date();
  return new Date(now.getFullYear(), now.getMonth(), now.getDate() - days, hours, minutes);
}

browserTest(
  "visits are found by time, camera, person, outcome and photo, and saved whole",
  async ({ site, open }) => {
    const { id } = await site.enroll(FORMULA, A);
    await site.call("GalleryService/UpdateSubject", { subjectId: id, newExternalId: "007" });
    const [ann, courier, guest] = [
      await pass(site, MARKUP, A),
      await pass(site, DOCK_2, B),
      await pass(site, DOCK_3, C),
    ];
    copyVisits(site, [
      { of: ann, start: daysAgo(1, 8), seconds: 75, camera: "hall" },
      { of: ann, start: daysAgo(1, 17), seconds: 4000, camera: "hall" },
      { of: ann, start: daysAgo(1, 12), camera: "hall", isSpoof: true },
      ...Array.from({ length: 1100 }, (_, minute) => ({ of: courier, start: daysAgo(3, 4, minute) })),
    ]);
    const { page, see, gone, press, follow, choose, focused, checkLayout } = await open("history", {
      role: "viewer",
    });
    const rows = page.locator(".visits > li");
    /** Waits until the list has the visits to these cameras, in this order. */
    const listed = (/** @type {string[]} */ ...cameras) =>
      page.waitForFunction(
        (wanted) =>
          [...document.querySelectorAll(".where bdi")].map((one) => one.textContent).join() === wanted,
        cameras.join(),
      );

    await see(/^Reaches back to .*, 04:00\. Visits are kept for up to 7 days\.$/);
    assert.deepEqual((await page.locator(".where bdi").allInnerTexts()).slice(0, 7), [
      DOCK_3,
      DOCK_2,
      MARKUP,
      "hall",
      "hall",
      "hall",
      DOCK_2,
    ]);
    await see(/^Yesterday · /, "h2");
    await see("17:00:00 1 h 6 min");
    await press("Details");
    await checkLayout();
    assert.deepEqual(
      [
        ...new Set(
          await page.locator(".visits button:visible").evaluateAll((all) => all.map((one) => one.ariaLabel)),
        ),
      ],
      ["Details"],
    );

    // The file has every visit, and a cut connection only delays it.
    site.relay.cut(/ListVisits/);
    const file = await saved(page, async () => {
      await press("Download CSV");
      await see("Waiting for the daemon…");
      site.relay.mend();
    });
    const [titles, ...lines] = readCsv(file);
    const column = (/** @type {string} */ title) => lines.map((line) => line[titles.indexOf(title)]);
    assert.deepEqual([lines.length, new Set(column("id")).size], [1106, 1106]);
    assert.deepEqual(
      ["person", "external_id", "seconds"].map((title) => column(title)[3]),
      [`'${FORMULA}`, "007", "4000"],
    );

    await press("Older");
    await see("Page 2");
    const secondPage = await rows.first().innerText();
    await page.reload();
    await see("Page 2");
    assert.equal(await rows.first().innerText(), secondPage);
    await page.goBack();
    await see("Page 1");

    await page.getByLabel("Camera").selectOption("hall");
    await listed("hall", "hall", "hall");
    await page.getByLabel("Outcome").focus();
    await page.getByLabel("Outcome").selectOption("Spoof");
    await listed("hall");
    await see("Spoof", ".visits .badge");
    assert.equal(await focused(), "Outcome");
    await page.getByLabel("Outcome").selectOption("Any outcome");
    await page.getByLabel("Camera").selectOption("Any camera");
    await page.getByRole("combobox", { name: "Person" }).fill("ann");
    await page.getByRole("option", { name: "007" }).waitFor();
    await page.keyboard.press("ArrowDown");
    await page.keyboard.press("Enter");
    await listed(MARKUP, "hall", "hall");
    await page.getByLabel("Period").selectOption("Yesterday");
    await listed("hall", "hall");
    await page.reload();
    await listed("hall", "hall");
    assert.equal(await page.getByRole("combobox", { name: "Person" }).inputValue(), FORMULA);

    await follow("Attendance");
    await see("18:06:40", "table");
    await checkLayout();
    const [, day, ...more] = readCsv(await saved(page, () => press("Download CSV")));
    assert.deepEqual(
      [day.slice(1, 4), day[4].slice(11), day[6], more],
      [[`'${FORMULA}`, id, "007"], "08:00:00", "2", []],
    );
    await follow("2 visits");
    await listed("hall", "hall");
    const from = page.getByLabel("From", { exact: true });
    await from.fill((await from.inputValue()).replace("00:00", "09:00"));
    await listed("hall");
    await from.fill("2020-01-01T00:00");
    await see("Nothing is stored from before");
    await from.fill("2099-01-01T00:00");
    await see("The period ends before it starts.");
    await checkLayout();
    await page.getByLabel("Period").selectOption("Any time");
    await listed(MARKUP, "hall", "hall");

    await choose(scene([]));
    await see("No face was found in that photo.");
    await choose(lineUp([B, D, C]));
    await page.getByRole("button", { name: "Face 3" }).click();
    await listed(DOCK_3);
    await press("Remove this filter");

    await follow("Unknown faces");
    await see(DOCK_3, ".stranger");
    await page.getByLabel("Show").selectOption("Only those who came back");
    await gone(DOCK_3, ".results");
    await follow("1,101 visits");
    await see("Only visits of one unknown face");

    // A stay that began before the period is in it.
    copyVisits(site, [{ of: guest, start: daysAgo(2, 23), seconds: 7200, camera: "night gate" }]);
    await page.evaluate(() => (location.hash = "#/history?view=strangers&period=yesterday"));
    await see("night gate", ".faces");

    await page.evaluate((id) => (location.hash = `#/history?person=${id}`), id);
    await listed(MARKUP, "hall", "hall");
    await site.call("GalleryService/DeleteSubject", { subjectId: id });
    await see("This person is not here");
    await page.reload();
    await press("Show everyone");
    await see(guest.camera, ".visits");
  },
);

browserTest(
  "two admins name unknown faces, and neither loses work or revives a name",
  async ({ site, open }) => {
    const ann = await site.enroll("Ann", A);
    const [bob] = [
      await pass(site, "first", B),
      await pass(site, "second", B, 3),
      await pass(site, "yard", C),
      await pass(site, "gate", D),
    ];
    copyVisits(
      site,
      Array.from({ length: 7 }, (_, hour) => ({ of: bob, start: daysAgo(1, hour), camera: "old" })),
    );
    site.relay.cut(/ListSightings/);
    const { page, see, gone, press, follow, checkLayout } = await open("history?view=strangers");
    const card = (/** @type {string} */ camera) => `.stranger:has(.faces :text-is("${camera}"))`;
    const field = (/** @type {string} */ camera) => page.locator(card(camera)).getByLabel("Who is this?");
    const tick = (/** @type {string} */ camera) => page.locator(".faces").getByLabel(camera);
    const people = async () =>
      (await site.call("GalleryService/ListSubjects")).subjects.map((/** @type {Subject} */ one) => one.name);

    // A face whose picture has not arrived cannot be enrolled, and the pictures come by themselves.
    await field("yard").fill("Cy");
    await press("Enrol", card("yard"));
    await see("Tick at least one face");
    site.relay.mend();
    await page.locator(".faces img").nth(7).waitFor();
    await see("New person", card("yard"));
    await field("first").fill("Bob");
    await tick("second").uncheck();
    await field("gate").fill("ann ");
    await see("Already enrolled", card("gate"));
    await checkLayout();
    await follow("People");
    await see("3 names that you typed are not enrolled yet.", "dialog");
    await press("Stay", "dialog");

    await page.getByLabel("Camera").selectOption("gate");
    await gone("second", ".results");
    await page.getByLabel("Camera").selectOption("Any camera");
    await page.locator(".faces img").nth(7).waitFor();

    // Enrolling one card leaves the others as they were.
    await field("yard").press("Enter");
    await see("Added 1 sample to a new person, Cy.");
    await gone("yard", ".results");
    assert.equal(await page.locator(".strangers :focus").count(), 1);
    assert.deepEqual([await field("first").inputValue(), await tick("second").isChecked()], ["Bob", false]);

    // A face that is unlike the person is asked about.
    await press("Enrol", card("gate"));
    await see("1 face may be someone else’s", "dialog");
    await checkLayout();
    await press("Leave out", "dialog");
    assert.equal(
      (await site.call("GalleryService/GetSubject", { subjectId: ann.id })).subject.sampleCount,
      ann.sampleCount,
    );

    const colleague = await open(`person?id=${ann.id}`, { role: "admin" });
    assert.equal(await field("gate").inputValue(), "ann ");

    await colleague.press("Delete");
    await colleague.press("Delete", "dialog");
    await see("The person whom you chose has been deleted.");
    assert.equal(await field("gate").inputValue(), "");
    await colleague.page.close();

    // The visits that the card had no room for are offered, and the unticked ones stay unknown.
    await press("Enrol", card("first"));
    await see("Are these visits of Bob too?");
    await page.getByLabel("Visit 3").uncheck();
    await checkLayout();
    await press("Name them", "dialog");
    await see("2 visits", ".stranger");
    const { visits } = await site.call("HistoryService/ListVisits", {
      query: { outcome: "VISIT_OUTCOME_UNKNOWN" },
    });
    assert.deepEqual(
      visits.map((/** @type {Visit} */ visit) => visit.camera),
      ["gate", "second", "old"],
    );
    assert.deepEqual(await people(), ["Bob", "Cy"]);

    // A face that is too poor says which flaw it has, makes no new person, and can still get an enrolled one's name.
    await record(
      site,
      "far",
      filtered(photo(D, 1), "scale=92:100,pad=320:240:110:70", join(site.home, "far.jpg")),
    );
    await page.getByLabel("Camera").selectOption("far");
    await page.locator(`${card("far")} img`).waitFor();
    // Enrol is pressed straight after typing, and the name is slow to be looked up.
    await page.route(/ListSubjects/, (route) => setTimeout(() => route.continue(), 500));
    await field("far").fill("Dee");
    await press("Enrol", card("far"));
    await see("The face is too small.", "dialog");
    await page.unroute(/ListSubjects/);
    await press("Close", "dialog");
    assert.deepEqual([await field("far").inputValue(), await people()], ["Dee", ["Bob", "Cy"]]);
    await field("far").fill("Cy");
    await press("Enrol", card("far"));
    await press("Name them", "dialog");
    await see("No unknown face matches");
    await follow("People");
    await see("2 people");
  },
);

browserTest("a live face is named, corrected and restored from its visit", async ({ site, open }) => {
  const early = await pass(site, "yard", C);
  const { page, see, gone, press, follow, visit, enter, focused, checkLayout } = await open("history");

  // A list that cannot be kept up to date says so, and recovers.
  await page.clock.install();
  site.relay.hang(/ListVisits/);
  await page.waitForRequest(/ListVisits/);
  await page.clock.fastForward("00:09");
  await see("New visits may be missing. The daemon did not answer in time.");
  site.relay.mend();
  await site.camera("door", [A]);
  await see("Show 1 new");
  assert.equal(await page.locator(".visits > li").count(), 1);
  await press("Show 1 new");

  // The answer is lost, and the second try adds nothing twice.
  await press("Name", ".visits > li:has-text('door')");
  site.relay.loseAnswers(/EnrollSightings/);
  await enter("Ann");
  await see("may or may not have been made", "dialog");
  await checkLayout();
  site.relay.mend();
  await press("Enrol", "dialog");
  await see("Ann", ".visits");
  await gone("Who is this?");
  assert.equal(await focused(), "Not this person");
  const { subject } = await site.call("GalleryService/GetSubject", { subject: "Ann" });
  assert.equal(subject.sampleCount, 1);

  // A visit that has changed under an open question is explained in words, and not by its number.
  await press("Name");
  await site.call("HistoryService/DeleteVisits", { visitIds: [early.id] });
  await enter("Cy");
  await see("This visit is no longer stored", "dialog");
  await press("Cancel", "dialog");
  await gone("yard", ".results");

  await press("Not this person");
  await site.call("GalleryService/RenameSubject", { subjectId: subject.id, newName: "Ann Lee" });
  await press("Not this person", "dialog");
  await see("Unknown", ".visits");
  await visit("Live");
  await see("Unknown", ".box");
  await visit("People");
  await follow("Ann Lee");
  await see("1 sample set aside", ".corrections");
  await checkLayout();
  await press("Undo");
  await press("Undo", "dialog");
  await see("1 sample", ".heading");
  await gone("Corrections");
  await see("door", ".visits");
  await visit("Live");
  await see("Ann Lee", ".box");

  await pass(site, "lobby", A, 6);
  await visit("History");
  await press("Details", ".visits > li:has-text('lobby')");
  await press("Add to samples");
  await press("Add", "dialog");
  await see("Added 1 sample to Ann Lee.");
  await press("Remove the name");
  await press("Remove", "dialog");
  await see("Resembles Ann Lee", ".visits");
  await press("Erase");
  await press("Erase", "dialog");
  await gone("lobby", ".results");
  assert.equal(await page.locator(".visits :focus").count(), 1);
});
