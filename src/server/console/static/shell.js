// What surrounds every page: navigation, the state of the connection, the choice of gallery and theme, and
// signing out.

import { currentAddress, go, href } from "./address.js";
import { connection, connectionEvents, endSession } from "./connection.js";
import { el, fill, keyedList, named } from "./dom.js";
import { clock } from "./format.js";
import { mayLeave } from "./guard.js";
import { icon } from "./icons.js";
import { forgetSession } from "./session.js";
import { button, heading, notice } from "./widgets.js";

const THEME_KEY = "rlrc.theme";

/** @type {[page: string, label: string, symbol: import("./icons.js").Icon][]} */
const SECTIONS = [
  ["live", "Live", "live"],
  ["history", "History", "clock"],
  ["people", "People", "people"],
  ["try", "Try a photo", "photo"],
  ["cameras", "Cameras", "camera"],
  ["settings", "Settings", "settings"],
];

/** Applies the theme that was chosen in this browser. With none, the system's applies. */
export function applyTheme() {
  document.documentElement.style.colorScheme = localStorage.getItem(THEME_KEY) ?? "";
}

function switchTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  if ((localStorage.getItem(THEME_KEY) ?? system) !== system) localStorage.removeItem(THEME_KEY);
  else localStorage.setItem(THEME_KEY, system === "dark" ? "light" : "dark");
  applyTheme();
}

/**
 * @param {Session} session
 * @param {AbortSignal} signal Aborts at the end of the session.
 */
export function buildShell(session, signal) {
  let section = "";
  const links = SECTIONS.map(([, label, symbol]) => el("a", "", icon(symbol), label));
  const picker = galleryPicker(signal, (gallery) => go(href(section, { gallery })));
  const sidebar = el(
    "header",
    "sidebar",
    el("p", "brand", el("img", { src: "static/logo.svg", alt: "" }), "rlrc"),
    picker.element,
    el("nav", { ariaLabel: "Sections" }, ...links),
    account(session),
  );
  const alerts = el("div", "alerts", outageWarning(signal));
  const page = el("div", "page");

  /** Points the picker and the links at the gallery that the address names. */
  function showGallery() {
    picker.update();
    SECTIONS.forEach(([name], index) => (links[index].href = href(name)));
  }

  /**
   * Clears the page while one of this section loads, and returns the section's title.
   * @param {string} opened
   */
  function open(opened) {
    section = opened;
    const current = SECTIONS.findIndex(([name]) => name === section);
    links.forEach((link, index) => (link.ariaCurrent = index === current ? "page" : null));
    showGallery();
    const title = SECTIONS[current][1];
    document.title = `${title} · rlrc`;
    fill(page, heading(title, ""), el("p", { className: "loading muted", role: "status" }, "Loading…"));
    page.ariaBusy = "true";
    window.scrollTo(0, 0);
    return title;
  }

  /** @param {Child[]} children */
  function show(...children) {
    fill(page, ...children);
    page.ariaBusy = null;
    if (!picker.element.matches(":focus-within")) page.querySelector("h1")?.focus({ preventScroll: true });
  }

  /**
   * Adds a warning that the page has failed to follow a change, and returns what sets its cause.
   * @param {AbortSignal} left Removes it.
   */
  function staleWarning(left) {
    const warning = notice("warn");
    alerts.append(warning.element);
    left.addEventListener("abort", () => warning.element.remove());
    return (/** @type {string} */ cause) => warning.show(cause && `This page may be out of date. ${cause}`);
  }

  const elements = [sidebar, el("main", "content", alerts, page)];
  return { elements, token: session.token, open, show, showGallery, staleWarning };
}

/** @param {AbortSignal} signal */
function outageWarning(signal) {
  const warning = notice();
  warning.element.classList.add("outage");
  const update = () => {
    const { problem, lastHeard } = connection;
    const since = `No connection since ${clock(lastHeard.toISOString())}.`;
    warning.show(problem && `${since} ${problem} This page may be out of date. Reconnecting…`);
  };
  connectionEvents.addEventListener("answered", update, { signal });
  connectionEvents.addEventListener("lost", update, { signal });
  return warning.element;
}

/**
 * Shown once there are several galleries.
 * @param {AbortSignal} signal
 * @param {(gallery: string) => void} choose
 */
function galleryPicker(signal, choose) {
  const select = el("select");
  const element = el("label", { className: "field", hidden: true }, el("span", "", "Gallery"), select);
  const list = keyedList(
    select,
    (/** @type {Gallery} */ { name }) => name,
    ({ name }) => ({ element: el("option", { value: name }, name) }),
  );
  let asking = false;
  const update = () => {
    const galleries = connection.site?.galleries ?? [];
    const wanted = currentAddress().params.get("gallery") ?? "";
    list(galleries);
    element.hidden = galleries.length < 2;
    if (!asking && select.value !== wanted) select.value = wanted;
  };
  select.onchange = async () => {
    asking = true;
    const agreed = await mayLeave();
    asking = false;
    if (agreed) choose(select.value);
    else update();
  };
  connectionEvents.addEventListener("answered", update, { signal });
  return { element, update };
}

/** @param {Session} session */
function account({ secret, token }) {
  // The tab forgets the session at once, whether or not the daemon can be told.
  const signOut = async () => {
    if (!(await mayLeave())) return;
    history.replaceState(null, "", "#/live");
    forgetSession();
    await endSession(secret);
  };
  const role = token.role === "ROLE_ADMIN" ? "Admin role" : "Viewer role";
  return el(
    "div",
    "account",
    el(
      "p",
      "",
      el("strong", { className: "clip", title: token.name }, named(token.name)),
      el("span", "muted", role),
    ),
    button("Switch theme", switchTheme, { kind: "bare", symbol: "theme" }),
    button("Sign out", signOut, { kind: "bare", symbol: "leave" }),
  );
}
