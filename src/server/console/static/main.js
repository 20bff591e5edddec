// Shows the page that the address names, to whoever is signed in.

import { addressEvents, currentAddress, href } from "./address.js";
import { ApiError, isAbort } from "./api.js";
import { keepHeartbeat } from "./connection.js";
import { ask, closeDialogs } from "./dialogs.js";
import { el, fill, named } from "./dom.js";
import { keepFocus } from "./focus.js";
import { keepGuard, mayLeave } from "./guard.js";
import { latest } from "./pacing.js";
import { camerasPage } from "./pages/cameras.js";
import { historyPage } from "./pages/history.js";
import { identifyPage } from "./pages/identify.js";
import { livePage } from "./pages/live.js";
import { peoplePage } from "./pages/people.js";
import { personPage } from "./pages/person.js";
import { settingsPage } from "./pages/settings.js";
import { signIn, signInPage } from "./pages/sign-in.js";
import { currentSession, sessionEvents } from "./session.js";
import { applyTheme, buildShell } from "./shell.js";
import { showPage } from "./view.js";
import { clearToasts, toast } from "./widgets.js";

/** @type {Map<string, Page>} Each page, with the section of the navigation that it belongs to. */
const PAGES = new Map([
  ["live", { section: "live", build: livePage }],
  ["history", { section: "history", build: historyPage }],
  ["people", { section: "people", build: peoplePage }],
  ["person", { section: "people", build: personPage }],
  ["try", { section: "try", build: identifyPage }],
  ["cameras", { section: "cameras", build: camerasPage }],
  ["settings", { section: "settings", build: settingsPage }],
]);

const app = /** @type {HTMLElement} */ (document.getElementById("app"));
const [nextSession, nextPage] = [latest(), latest()];
/** @type {ReturnType<typeof buildShell> | undefined} Missing while nobody is signed in. */
let shell;
let isAskingToLeave = false;

/**
 * Starts afresh for the present session, so that nothing of an earlier one stays on the screen.
 * @param {string} [reason] Why the sign-in page is shown, if it is.
 */
function startSession(reason = "") {
  const [signal, session] = [nextSession(), currentSession()];
  nextPage();
  clearToasts();
  closeDialogs();
  shell = session ? buildShell(session, signal) : undefined;
  if (shell) {
    keepHeartbeat(signal);
    fill(app, ...shell.elements);
    return route();
  }
  document.title = "Sign in · rlrc";
  fill(app, signInPage(reason));
  app.querySelector("input")?.focus();
}

async function route() {
  const code = takeCode();
  if (code !== null) return followLink(code);
  if (!shell) return;
  closeDialogs();
  if (!PAGES.has(currentAddress().page)) history.replaceState(null, "", href("live"));
  await showPage(/** @type {Page} */ (PAGES.get(currentAddress().page)), shell, nextPage(), route);
}

/**
 * A change of address cannot be cancelled, so the old one is put back if the operator stays.
 * @param {HashChangeEvent} change
 */
async function followAddress({ oldURL }) {
  if (isAskingToLeave) return;
  isAskingToLeave = true;
  const agreed = await mayLeave();
  isAskingToLeave = false;
  if (agreed) await route();
  else history.pushState(null, "", oldURL);
}

/** The code of a sign-in link, which is taken out of the address. */
function takeCode() {
  const code = new URLSearchParams(location.hash.slice(1)).get("code");
  if (code !== null) history.replaceState(null, "", "#/live");
  return code;
}

/** @param {string} code */
async function followLink(code) {
  const problem = await signIn(code);
  if (!problem) return;
  const explanation = `A link signs in once, within five minutes. ${problem}`;
  const session = currentSession();
  startSession(`This link did not work. ${explanation}`);
  if (!session) return;
  const body = el("p", "muted", explanation, " You are still signed in as ", named(session.token.name), ".");
  await ask({ title: ["This link did not work"], body });
}

// A failed call that no page shows in place is shown as a toast. Leaving a page aborts its calls.
window.addEventListener("unhandledrejection", (event) => {
  if (event.reason instanceof ApiError && shell) toast("bad", event.reason.message);
  if (event.reason instanceof ApiError || isAbort(event.reason)) event.preventDefault();
});
window.addEventListener("hashchange", followAddress);
addressEvents.addEventListener("go", route);
sessionEvents.addEventListener("change", (event) =>
  startSession(/** @type {CustomEvent<string>} */ (event).detail),
);
applyTheme();
keepFocus();
keepGuard();
const code = takeCode();
if (code === null) startSession();
else followLink(code);
