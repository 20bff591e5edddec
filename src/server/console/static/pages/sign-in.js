// Sign-in: a token or a one-time code is exchanged for a session.

import { Code, call, explain, foreignAnswer, hasCode } from "../api.js";
import { endSession } from "../connection.js";
import { el } from "../dom.js";
import { currentSession, keepSession } from "../session.js";
import { command, field, form, notice } from "../widgets.js";

/** Nothing else can be in a token, or in a header. */
const PRINTABLE = /^[!-~]+$/;
const DEADLINE_MS = 8000;

/**
 * Starts a session in place of any other, or returns why it cannot.
 * @param {string} secret
 */
export async function signIn(secret) {
  if (!PRINTABLE.test(secret)) return "That is not a token: it holds spaces or unusual characters.";
  try {
    const session = await call("AccessService/CreateSession", {}, { secret, deadlineMs: DEADLINE_MS });
    if (!session.token) throw foreignAnswer();
    const replaced = currentSession();
    keepSession(session);
    if (replaced) endSession(replaced.secret);
    return "";
  } catch (error) {
    const denied = hasCode(error, Code.PERMISSION_DENIED);
    return denied ? `The console needs a viewer or admin token. ${error.message}` : explain(error);
  }
}

/** @param {string} reason Why the operator is here, if they did not choose to be. */
export function signInPage(reason) {
  const input = el("input", { type: "password", required: true, autocomplete: "off" });
  const problem = notice();
  problem.show(reason);
  const card = form(
    "card",
    async () => problem.show(await signIn(input.value.trim())),
    el("img", { src: "static/logo.svg", alt: "" }),
    el("h1", "", "Sign in to rlrc"),
    problem.element,
    field("Token", input),
    el("button", "button primary", "Sign in"),
    el("p", "muted", "Or print a one-time link with:"),
    command("rlrc console"),
  );
  return el("main", "sign-in", card);
}
