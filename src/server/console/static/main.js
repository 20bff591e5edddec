// Shows the page that the address names.

import { ApiError, Code, call, explain, isAbort } from "./api.js";
import { el, fill, href } from "./dom.js";
import { latest } from "./pacing.js";
import { identifyPage } from "./pages/identify.js";
import { livePage } from "./pages/live.js";
import { peoplePage } from "./pages/people.js";
import { personPage } from "./pages/person.js";
import { sightingsPage } from "./pages/sightings.js";
import { signIn, signInPage } from "./pages/sign-in.js";
import { currentSession, sessionEvents } from "./session.js";
import { applyTheme, chosenGallery, sidebar } from "./shell.js";
import { warnings } from "./warnings.js";
import { button, empty, toast } from "./widgets.js";

/** @type {Map<string, (view: View) => Promise<Child[]>>} */
const PAGES = new Map([
  ["live", livePage],
  ["sightings", sightingsPage],
  ["people", peoplePage],
  ["person", personPage],
  ["try", identifyPage],
]);

const app = /** @type {HTMLElement} */ (document.getElementById("app"));
const nextSignal = latest(new AbortController().signal);
/** @type {Gallery[]} */
let galleries = [];

/** @param {string} [reason] Why the sign-in page is shown, if it is. */
async function route(reason = "") {
  const signal = nextSignal();
  document.querySelectorAll("dialog").forEach((dialog) => dialog.close());
  const code = new URLSearchParams(location.hash.slice(1)).get("code");
  if (code !== null) return followLink(code);
  const session = currentSession();
  if (!session) {
    document.title = "Sign in · rlrc";
    fill(app, signInPage(reason));
    return app.querySelector("input")?.focus();
  }

  const [path, query] = location.hash.slice(2).split("?");
  const name = PAGES.has(path) ? path : "live";
  const view = { canEdit: session.token.role === "ROLE_ADMIN", params: new URLSearchParams(query), signal };
  const content = await open(name, view).catch(failure);
  signal.throwIfAborted();
  const section = name === "person" ? "people" : name;
  const changeGallery = () => (name === section ? route() : location.replace(href(section)));
  const main = el("main", "page", ...content);
  fill(app, sidebar({ session, section, galleries }, changeGallery), main);
  document.title = `${app.querySelector(".sidebar [aria-current]")?.textContent} · rlrc`;
  window.scrollTo(0, 0);
  main.querySelector("h1")?.focus({ preventScroll: true });
}

/** @param {string} code */
async function followLink(code) {
  history.replaceState(null, "", href("live"));
  const problem = await signIn(code);
  if (problem) await route(`This link did not work. A link signs in once, within five minutes. ${problem}`);
}

/**
 * @param {string} name
 * @param {Omit<View, "gallery">} view
 */
async function open(name, view) {
  const listed = await call("GalleryService/ListGalleries", {}, { signal: view.signal });
  ({ galleries } = listed);
  const gallery = chosenGallery(galleries);
  if (!gallery)
    return [empty("alert", "No gallery", "The gallery that this token is limited to has been deleted.")];
  const page = PAGES.get(name) ?? livePage;
  return [...warnings(listed, gallery, view.signal), ...(await page({ ...view, gallery: gallery.name }))];
}

/** @param {unknown} error */
function failure(error) {
  if (error instanceof ApiError && error.code === Code.NOT_FOUND) {
    const link = el("a", { className: "button", href: href("people") }, "See everyone");
    return [empty("search", "Not found", error.message, link)];
  }
  const retry = button("Try again", route, { symbol: "refresh" });
  return [empty("alert", "This page could not be loaded", explain(error), retry)];
}

// A failed call that no page shows in place is shown as a toast. Leaving a page aborts its calls.
window.addEventListener("unhandledrejection", (event) => {
  if (event.reason instanceof ApiError) toast("bad", event.reason.message);
  if (event.reason instanceof ApiError || isAbort(event.reason)) event.preventDefault();
});
window.addEventListener("hashchange", () => route());
sessionEvents.addEventListener("change", (event) => route(/** @type {CustomEvent<string>} */ (event).detail));
applyTheme();
route();
