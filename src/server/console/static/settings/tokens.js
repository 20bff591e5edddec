// The tokens: who may call the daemon, and for what.

import { call } from "../api.js";
import { connection } from "../connection.js";
import { ask } from "../dialogs.js";
import { el, fill, named, setText } from "../dom.js";
import { day, moment } from "../format.js";
import { icon } from "../icons.js";
import { change } from "../retries.js";
import { currentSession } from "../session.js";
import { badge, button, field, section, select, table } from "../widgets.js";

const DAY_MS = 86_400_000;
/** @type {Record<Role, {label: string, rights: string}>} */
const ROLES = {
  ROLE_VIEWER: { label: "Viewer", rights: "Sees cameras, people and the history, and changes nothing." },
  ROLE_CAMERA: {
    label: "Camera",
    rights: "Sends frames and photos, and gets names. It cannot sign in here.",
  },
  ROLE_ADMIN: { label: "Admin", rights: "Sees and changes everything in its galleries." },
};
/** @type {[days: string, label: string][]} */
const LIFETIMES = [
  ["", "Never"],
  ["1", "In a day"],
  ["30", "In 30 days"],
  ["90", "In 90 days"],
  ["365", "In a year"],
];

/** @param {View} view */
export async function tokenList({ signal, follow }) {
  const list = el("div", "flush");
  async function reload() {
    const { tokens } = await call("AccessService/ListTokens", {}, { signal });
    const rows = tokens.map((token) => tokenRow(token, reload));
    list.replaceChildren(table(["Name", "Role", "Opens", "Created", "Expires", ""], rows));
  }
  await reload();
  follow(reload);
  const summary = "Give each person and program a token of their own. The audit log then says who did what.";
  const adder = button("New token", () => create(reload), { kind: "primary", symbol: "add" });
  return section("Tokens", summary, [adder], list);
}

/**
 * @param {Token} token
 * @param {() => Promise<void>} reload
 */
function tokenRow({ name, role, gallery, galleryGone, cameras, createTime, expireTime }, reload) {
  const isOwn = name === currentSession()?.token.name;
  const opens = galleryGone
    ? badge("bad", "Nothing: its gallery is gone")
    : named(gallery || "Every gallery");
  const hasExpired = expireTime && new Date(expireTime) < new Date();
  return [
    el("span", "", el("strong", "", named(name)), " ", isOwn && badge("plain", "You")),
    ROLES[role].label,
    el("div", "", opens, cameras.length > 0 && el("p", "hint", "As ", named(cameras.join(", ")))),
    el("time", "", day(createTime)),
    hasExpired ? badge("bad", "Expired") : el("time", "", expireTime ? moment(expireTime) : "Never"),
    button("Revoke", () => revoke(name, isOwn, reload), { kind: "small risky" }),
  ];
}

/**
 * @param {string} name
 * @param {boolean} isOwn
 * @param {() => Promise<void>} reload
 */
function revoke(name, isOwn, reload) {
  const effect = "It stops working at once, and its streams and sessions end. This cannot be undone.";
  const body = el("p", "muted", effect, isOwn && " You signed in with it, so you will be signed out.");
  return ask({ title: ["Revoke ", named(name), "?"], body, verb: "Revoke", danger: true }, async () => {
    await change("AccessService/RevokeToken", { name });
    await reload();
  });
}

/** @param {() => Promise<void>} reload */
async function create(reload) {
  const name = el("input", { required: true, autocomplete: "off", dir: "auto" });
  const role = select(Object.entries(ROLES).map(([value, { label }]) => [value, label]));
  const chosenRole = () => /** @type {Role} */ (role.value);
  const galleries = connection.site?.galleries ?? [];
  const gallery = select([["", "Every gallery"]]);
  gallery.append(...galleries.map(({ name }) => el("option", { value: name }, name)));
  const [cameras, lifetime, rights] = [
    el("textarea", { rows: 2, dir: "auto" }),
    select(LIFETIMES),
    el("span"),
  ];
  const cameraField = field("Camera names", cameras, "One a line. With none, it may stream as any camera.");
  const showRole = () => {
    setText(rights, ROLES[chosenRole()].rights);
    cameraField.hidden = chosenRole() !== "ROLE_CAMERA";
  };
  role.onchange = showRole;
  showRole();
  const limits = el("div", "fields", field("Gallery", gallery), field("Expires", lifetime));
  const body = el("div", "stack", field("Name", name), field("Role", role, rights), cameraField, limits);

  /** @type {{token: Token, secret: string} | undefined} */
  let created;
  await ask({ title: ["New token"], body, verb: "Create" }, async () => {
    const expiry = lifetime.value ? new Date(Date.now() + Number(lifetime.value) * DAY_MS) : undefined;
    const token = {
      name: name.value,
      role: chosenRole(),
      gallery: gallery.value,
      cameras: cameraField.hidden ? [] : cameras.value.split("\n").filter((id) => id.trim()),
      expireTime: expiry?.toISOString(),
    };
    created = await call("AccessService/CreateToken", { token });
  });
  if (created) await Promise.all([showSecret(created), reload()]);
}

/** @param {{token: Token, secret: string}} created */
function showSecret({ token, secret }) {
  const input = el("input", { readOnly: true, value: secret, className: "secret" });
  /** @returns {Promise<void>} */
  const copy = async () => {
    await navigator.clipboard.writeText(secret);
    fill(copier, icon("check"), "Copied");
  };
  // Browsers give the clipboard only to HTTPS and loopback pages. Elsewhere the selected text is copied by hand.
  const copier = button("Copy", copy, { symbol: "copy" });
  copier.hidden = !navigator.clipboard;
  const advice = el(
    "p",
    "muted",
    "Copy it now. The daemon keeps only its hash, so it cannot be shown again.",
  );
  const body = el("div", "stack", advice, el("div", "amount", field("Token", input), copier));
  return ask({ title: ["The token for ", named(token.name)], body, cancel: "Done" });
}
