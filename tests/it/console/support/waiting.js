// Waiting for something to come true.

import assert from "node:assert/strict";
import { setTimeout } from "node:timers/promises";

/** How long to wait for anything. It is for a busy machine, and says nothing about speed. */
export const WAIT_TIMEOUT_MS = Number(process.env.RLRC_TEST_WAIT_MS ?? 60_000);
const RETRY_MS = 50;

/** @param {() => Promise<unknown>} holds */
export async function eventually(holds) {
  const start = Date.now();
  while (!(await holds())) {
    assert.ok(Date.now() - start < WAIT_TIMEOUT_MS, `gave up waiting for ${holds}`);
    await setTimeout(RETRY_MS);
  }
}
