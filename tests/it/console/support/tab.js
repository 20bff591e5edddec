// What an operator does in one tab, and the checks that every tab must pass.

import assert from "node:assert/strict";
import axe from "axe-core";

export const DESKTOP = { width: 1280, height: 800 };
export const PHONE = { width: 360, height: 740 };
/** Browsers log each failed request, and the tests provoke many. */
const FAILED_REQUEST = /^Failed to load resource/;

/** @typedef {ReturnType<typeof operate>} Tab */

/**
 * @param {import("playwright-core").Page} page
 * @param {string} origin The only one that the page may load from.
 * @param {string[]} complaints Gains whatever the page must never do.
 */
export function operate(page, origin, complaints) {
  page.on("console", (message) => {
    const isComplaint = ["error", "warning"].includes(message.type()) && !FAILED_REQUEST.test(message.text());
    if (isComplaint) complaints.push(message.text());
  });
  page.on("pageerror", (error) => complaints.push(error.stack ?? String(error)));
  page.on("request", (request) => {
    const url = request.url();
    if (url.startsWith("http") && new URL(url).origin !== origin) complaints.push(`loaded ${url}`);
  });

  /** @type {(text: string | RegExp, within: string) => import("playwright-core").Locator} */
  const visible = (text, within) => page.locator(within).getByText(text).filter({ visible: true }).first();
  const loaded = () => page.locator(".page:not([aria-busy]) h1").waitFor();

  /**
   * Goes to a section by the navigation.
   * @param {string} section
   */
  async function visit(section) {
    await page.getByRole("navigation", { name: "Sections" }).getByRole("link", { name: section }).click();
    await page.getByRole("heading", { name: section, level: 1 }).waitFor();
    await loaded();
  }

  /** @param {string} text Goes to whatever has the focus. */
  async function enter(text) {
    await page.keyboard.type(text);
    await page.keyboard.press("Enter");
  }

  /** The label or the text of what has the focus, or "" if nothing has. */
  function focused() {
    return page.evaluate(() => {
      const element = /** @type {HTMLInputElement} */ (document.activeElement);
      if (element === document.body) return "";
      return element.ariaLabel ?? (element.labels?.[0]?.firstChild ?? element).textContent ?? "";
    });
  }

  /**
   * The page has no serious fault of accessibility and does not scroll sideways, whether on a desktop in the
   * light theme or on a phone in the dark one. No name on it has been taken for markup.
   */
  async function checkLayout() {
    if (!(await page.evaluate(() => "axe" in window))) await page.evaluate(axe.source);
    const before = page.viewportSize() ?? DESKTOP;
    for (const [size, colorScheme] of /** @type {const} */ ([
      [DESKTOP, "light"],
      [PHONE, "dark"],
    ])) {
      await Promise.all([page.setViewportSize(size), page.emulateMedia({ colorScheme })]);
      const { violations } = await page.evaluate(() =>
        /** @type {{axe: typeof axe}} */ (/** @type {unknown} */ (window)).axe.run({
          resultTypes: ["violations"],
          preload: false,
        }),
      );
      const serious = violations.filter(({ impact }) => impact === "serious" || impact === "critical");
      const faults = serious.flatMap(({ id, nodes }) =>
        nodes.map(({ html }) => `${id}: ${html.slice(0, 200)}`),
      );
      assert.deepEqual(faults, [], `${size.width} pixels wide, ${colorScheme}`);
      assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), size.width);
    }
    await Promise.all([page.setViewportSize(before), page.emulateMedia({ colorScheme: "light" })]);
    assert.equal(await page.locator("b, img[src=x]").count(), 0);
  }

  return {
    page,
    loaded,
    visit,
    enter,
    focused,
    checkLayout,
    see: (/** @type {string | RegExp} */ text, within = "body") => visible(text, within).waitFor(),
    gone: (/** @type {string | RegExp} */ text, within = "body") =>
      visible(text, within).waitFor({ state: "detached" }),
    press: (/** @type {string} */ name, within = "#app") =>
      page.locator(within).getByRole("button", { name, exact: true }).first().click(),
    follow: (/** @type {string} */ name, within = "#app") =>
      page.locator(within).getByRole("link", { name }).first().click(),
    choose: (/** @type {string[]} */ ...files) => page.locator("input[type=file]").setInputFiles(files),
  };
}
