// The life of one page: loading it, keeping it up to date, and saying so when either fails.

import { currentAddress, href } from "./address.js";
import { ApiError, Code, explainAny, hasCode } from "./api.js";
import { connection, connectionEvents, followChanges, readSite, whenOnline } from "./connection.js";
import { closeDialogs } from "./dialogs.js";
import { el, named } from "./dom.js";
import { guard } from "./guard.js";
import { warnings } from "./warnings.js";
import { button, empty, heading } from "./widgets.js";

/** @typedef {ReturnType<typeof import("./shell.js").buildShell>} Shell */

/**
 * @param {Page} page
 * @param {Shell} shell
 * @param {AbortSignal} left Aborts when the page is left.
 * @param {() => unknown} reload Shows the present address afresh.
 */
export async function showPage(page, shell, left, reload) {
  const title = shell.open(page.section);
  const content = new AbortController();
  left.addEventListener("abort", () => content.abort());
  /** Ends the page's work, and shows this in its place. */
  const replace = (/** @type {Child} */ message) => {
    content.abort();
    closeDialogs();
    shell.show(heading(title, ""), message);
  };
  try {
    const children = await build(page, shell, content.signal, replace);
    if (!content.signal.aborted) shell.show(...children);
  } catch (error) {
    if (content.signal.aborted) return;
    if (hasCode(error, Code.NOT_FOUND)) return replace(notFound(page));
    content.abort();
    const retry = button("Try again", reload, { symbol: "refresh" });
    shell.show(heading(title, ""), empty("alert", "This page could not be loaded", explainAny(error), retry));
    if (error instanceof ApiError && error.code !== Code.UNAVAILABLE) return;
    await whenOnline(left);
    await reload();
  }
}

/**
 * @param {Page} page
 * @param {Shell} shell
 * @param {AbortSignal} signal
 * @param {(message: Child) => void} replace
 */
async function build(page, shell, signal, replace) {
  const { galleries } = await readSite(signal);
  const [{ revision }, address] = [connection, currentAddress()];
  const usual = galleries.find(({ name }) => name === "default") ?? galleries[0];
  const gallery = address.params.get("gallery") || usual.name;
  /** @type {View["remember"]} */
  const remember = (params, { push = false } = {}) => {
    // While the question about unsaved work is open, the address is already the next page's.
    if (signal.aborted || currentAddress().page !== address.page) return;
    history[push ? "pushState" : "replaceState"](null, "", href(address.page, { ...params, gallery }));
  };
  remember(Object.fromEntries(address.params));
  shell.showGallery();

  const checkGallery = () => {
    if (!connection.site?.galleries.some(({ name }) => name === gallery)) replace(noGallery(gallery));
  };
  connectionEvents.addEventListener("answered", checkGallery, { signal });
  checkGallery();
  signal.throwIfAborted();

  /** @type {View["follow"]} */
  const follow = (load) => {
    const warn = shell.staleWarning(signal);
    followChanges({ signal, revision }, load, (error) => {
      if (hasCode(error, Code.NOT_FOUND)) replace(notFound(page));
      else warn(error ? explainAny(error) : "");
    });
  };
  const children = await page.build({
    gallery,
    galleries,
    canEdit: shell.token.role === "ROLE_ADMIN",
    canManage: shell.token.role === "ROLE_ADMIN" && !shell.token.gallery,
    params: address.params,
    signal,
    follow,
    remember,
    guard: (unsaved) => guard(unsaved, signal),
  });
  return [...warnings(gallery, signal), ...children];
}

/** @param {Page} page */
function notFound({ section }) {
  const back = el("a", { className: "button", href: href(section) }, "Back to the list");
  const cause = "What this address leads to has been deleted, or is not in this gallery.";
  return empty("search", "Not found", cause, back);
}

/** @param {string} missing */
function noGallery(missing) {
  const address = href("live", { gallery: "" });
  const other = el("a", { className: "button", href: address }, "Go to Live");
  const cause = el("span", "", "“", named(missing), "” has been deleted, or your token does not open it.");
  return empty("search", "No such gallery", cause, other);
}
