/** These tests run in the lab, from tests/e2e/test_node.py, which sets these variables. */

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import type { TestContext } from "node:test";
import { setTimeout } from "node:timers/promises";
import { Sandbox, type SandboxOptions } from "credproxy";

export const { POLICY: config, IMAGE: image, ALLOWED_URL: allowedUrl } = process.env;
export const QUIET: SandboxOptions = { config, onMessage: () => {} };
export const REFUSED_URL = "https://other.example.test/data";

export async function open(test: TestContext, options: SandboxOptions = {}): Promise<Sandbox> {
  const sandbox = await Sandbox.create({ ...QUIET, ...options });
  test.after(() => sandbox.kill());
  return sandbox;
}

/** The running sandboxes, without the copies that ended ones left. */
export function listed(): string {
  const json = execFileSync("netpolicy", ["list", "--json"], { encoding: "utf8", stdio: "pipe" });
  const sandboxes: { id: string; name?: string }[] = JSON.parse(json).sandboxes;
  return sandboxes.map(({ id, name }) => `${id} ${name}`).join("\n");
}

export async function until(condition: () => unknown): Promise<void> {
  for (let round = 0; round < 500; round++) {
    if (await condition()) return;
    await setTimeout(20);
  }
  assert.fail(`it never came true: ${condition}`);
}
