// Settings: galleries, tokens, the audit log and backups.

import { href } from "../address.js";
import { el } from "../dom.js";
import { auditLog } from "../settings/audit.js";
import { backup } from "../settings/backup.js";
import { galleryList } from "../settings/galleries.js";
import { tokenList } from "../settings/tokens.js";
import { heading, tabs } from "../widgets.js";

/** All but the first are for an admin of the whole site. */
const PARTS = [
  { part: "galleries", label: "Galleries", build: galleryList },
  { part: "tokens", label: "Tokens", build: tokenList },
  { part: "audit", label: "Audit log", build: auditLog },
  { part: "backup", label: "Backup", build: backup },
];

/** @param {View} view */
export async function settingsPage(view) {
  const parts = view.canManage ? PARTS : PARTS.slice(0, 1);
  const shown = parts.find(({ part }) => part === view.params.get("part")) ?? parts[0];
  const links = parts.map(({ part, label }) => ({
    label,
    address: href("settings", { part }),
    current: part === shown.part,
  }));
  const summary = view.canManage
    ? "Galleries, access and backups of this site"
    : "Tokens, the audit log and backups need an admin of the whole site";
  return [
    heading("Settings", summary),
    view.canManage && el("div", "toolbar", tabs("Parts of the settings", links)),
    el("div", "settings", await shown.build(view)),
  ];
}
