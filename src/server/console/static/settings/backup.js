// Downloading a backup of the whole site.

import { ApiError, Code, decodeBase64, explain, stream } from "../api.js";
import { el, setText } from "../dom.js";
import { bytes } from "../format.js";
import { button, command, download, notice, section } from "../widgets.js";

/** A whole file ends with a record of length zero, and a checksum. See src/store/backup.rs. */
const [LENGTH_BYTES, CHECKSUM_BYTES] = [4, 32];

/** @param {View} view */
export async function backup({ signal, guard }) {
  const history = el("input", { type: "checkbox" });
  const [progress, problem] = [el("p", { className: "muted", role: "status" }), notice()];
  let running = false;
  guard(() => (running ? "The backup is not finished." : ""));

  async function save() {
    running = true;
    problem.show("");
    try {
      const file = await receive(history.checked, signal, (size) =>
        setText(progress, `Received ${bytes(size)}…`),
      );
      const name = `rlrc-${localDate(new Date())}.rlrc`;
      download(name, file);
      setText(progress, `Your browser is saving ${name}, of ${bytes(file.size)}.`);
    } catch (error) {
      setText(progress, "");
      problem.show(`No backup was saved. ${explain(error)}`);
    } finally {
      running = false;
    }
  }

  const summary =
    "One file with every gallery, its people and their faces, the cameras with their passwords, the tokens' hashes and the audit log. Keep it as safe as the daemon's own data.";
  return section(
    "Backup",
    summary,
    [],
    el("label", "check", history, "Include the visits and their pictures"),
    el("div", "saving", button("Download a backup", save, { kind: "primary", symbol: "download" }), progress),
    problem.element,
    el("div", "restoring", el("p", "muted", "To put a backup back:"), command("rlrc restore FILE")),
  );
}

/**
 * The whole file, or a failure. Its pieces are kept as blobs, which a browser can move to disk.
 * @param {boolean} history
 * @param {AbortSignal} signal
 * @param {(size: number) => void} report
 */
async function receive(history, signal, report) {
  const pieces = [];
  let size = 0;
  report(size);
  for await (const { data } of stream("BackupService/Backup", { history }, signal)) {
    const piece = new Blob([decodeBase64(data ?? "")]);
    pieces.push(piece);
    report((size += piece.size));
  }
  const file = new Blob(pieces, { type: "application/octet-stream" });
  // A proxy can end an answer cleanly although the daemon died in the middle of it.
  const mark = await file.slice(-LENGTH_BYTES - CHECKSUM_BYTES, -CHECKSUM_BYTES).arrayBuffer();
  if (mark.byteLength === LENGTH_BYTES && new Uint8Array(mark).every((byte) => byte === 0)) return file;
  throw new ApiError({ code: Code.UNAVAILABLE, message: "the file was cut short" });
}

/** @param {Date} date */
function localDate(date) {
  const parts = [date.getFullYear(), date.getMonth() + 1, date.getDate()];
  return parts.map((part) => String(part).padStart(2, "0")).join("-");
}
