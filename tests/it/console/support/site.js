// A real daemon in a folder of its own, behind a relay, with the cameras that a test gives it.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { startCamera } from "./camera.js";
import { photo } from "./pictures.js";
import { startRelay } from "./relay.js";

const PROGRAM = process.env.RLRC_TEST_PROGRAM ?? "target/release/rlrc";

/** @typedef {Awaited<ReturnType<typeof startSite>>} Site */

/** @param {string[]} flags Those of `rlrc serve`. */
export async function startSite(flags) {
  const home = mkdtempSync(join(tmpdir(), "rlrc-site-"));
  const inherited = Object.entries(process.env).filter(([name]) => !/^RLRC_(?!MODELS_DIR)/.test(name));
  /** @type {NodeJS.ProcessEnv} */
  const env = { ...Object.fromEntries(inherited), RLRC_DATA_DIR: join(home, "data") };
  const addresses = ["--listen", "127.0.0.1:0", "--http", "127.0.0.1:0"];
  const daemon = spawn(PROGRAM, ["serve", "--log-format", "json", ...addresses, ...flags], { env });
  const exited = once(daemon, "exit");
  const { grpc, http } = await listening(daemon.stderr);
  env.RLRC_SERVER = grpc;
  const admin = readFileSync(join(home, "data/admin.token"), "utf8").trim();
  const relay = await startRelay(http);
  /** @type {(() => unknown)[]} */
  const stops = [relay.close];

  /** @type {(method: string, request: object, secret: string) => Promise<Response>} */
  function post(method, request, secret) {
    const headers = { authorization: `Bearer ${secret}`, "content-type": "application/json" };
    return fetch(`${http}/api/rlrc.v1.${method}`, { method: "POST", headers, body: JSON.stringify(request) });
  }

  /** @param {string} secret A token's or a session's. */
  async function accepts(secret) {
    return (await post("GalleryService/ListGalleries", {}, secret)).status !== 401;
  }

  /**
   * Calls the daemon directly, as its admin or with another secret. The call must succeed.
   * @param {string} method
   * @param {object} [request]
   * @returns {Promise<any>}
   */
  async function call(method, request = {}, secret = admin) {
    const response = await post(method, request, secret);
    const answer = await response.json();
    assert.ok(response.ok, `${method}: ${answer.message}`);
    return answer;
  }

  /**
   * The rows that a command prints with `--json`. The relay and the cameras stand still meanwhile.
   * @param {string[]} args
   */
  function rlrc(...args) {
    const printed = execFileSync(PROGRAM, [...args, "--json"], { env }).toString();
    return printed.split("\n").flatMap((line) => (line ? JSON.parse(line) : []));
  }

  /**
   * Enrols the first five photos of a sample person.
   * @param {string} subject
   * @param {number} person
   * @returns {Promise<Subject>}
   */
  async function enroll(subject, person, gallery = "") {
    const images = [1, 2, 3, 4, 5].map((n) => ({ encoded: readFileSync(photo(person, n), "base64") }));
    return (await call("GalleryService/Enroll", { gallery, subject, images })).subject;
  }

  /**
   * A new token's secret.
   * @param {string} name
   * @param {"admin" | "viewer" | "camera"} role
   * @returns {Promise<string>}
   */
  async function token(name, role, gallery = "") {
    const wanted = { name, role: `ROLE_${role.toUpperCase()}`, gallery };
    return (await call("AccessService/CreateToken", { token: wanted })).secret;
  }

  /** A link that signs in once, through the relay. */
  async function link(secret = admin) {
    const session = await call("AccessService/CreateSession", { oneTime: true }, secret);
    return `${relay.url}/#code=${session.secret}`;
  }

  /**
   * A network camera that nothing is connected to yet.
   * @param {Parameters<typeof startCamera>} args
   */
  async function source(...args) {
    const started = await startCamera(...args);
    stops.push(started.stop);
    return started;
  }

  /**
   * A live camera, which `rlrc stream` sends to the daemon.
   * @param {string} id
   * @param {number[]} people
   */
  async function camera(id, people, gallery = "default") {
    const { url, show } = await source(people);
    const args = ["stream", url, "--camera", id, "--gallery", gallery, "--quiet"];
    const client = spawn(PROGRAM, args, { env, stdio: "ignore" });
    const stop = () => void client.kill("SIGKILL");
    stops.push(stop);
    return { show, stop };
  }

  async function close() {
    stops.forEach((stop) => stop());
    daemon.kill("SIGKILL");
    await exited;
    rmSync(home, { recursive: true });
  }
  return { home, admin, daemon, relay, call, accepts, rlrc, enroll, token, link, source, camera, close };
}

/**
 * The daemon's addresses, once its log has them.
 * @param {import("node:stream").Readable} log
 * @returns {Promise<{grpc: string, http: string}>}
 */
function listening(log) {
  let printed = "";
  return new Promise((resolve, reject) => {
    createInterface(log)
      .on("line", (line) => (line.includes('"listening"') ? resolve(JSON.parse(line)) : (printed += line)))
      .on("close", () => reject(new Error(`the daemon did not start: ${printed}`)));
  });
}
