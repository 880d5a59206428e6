import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { test } from "node:test";
import { Pool, type PoolOptions, SandboxGoneError } from "credproxy";
import { config, listed, QUIET } from "./support.js";

const ids = () => listed().match(/^[0-9a-f]{12}\b/gm) ?? [];

test("each warm sandbox is used once, and gets its data when it is taken", async () => {
  const pool = await Pool.create({ ...QUIET, size: 1 });
  const warm = ids();
  const first = await pool.take({ files: { note: "mine\n" }, env: { WHO: "first" } });
  assert.deepEqual([[first.id], first.runtime], [warm, "gvisor"]);
  assert.equal((await first.run("cat note; echo $WHO")).stdout, "mine\nfirst\n");
  const second = await pool.take();
  assert.equal((await second.run("ls; echo $WHO")).stdout, "\n");
  await pool.close();
  assert.deepEqual(ids(), []);
  await assert.rejects(first.run("true"), SandboxGoneError);
  await assert.rejects(pool.take(), /closed/);
});

test("those that died while they waited are passed over", async () => {
  await using pool = await Pool.create({ ...QUIET, runtime: "native" });
  for (const id of ids()) execFileSync("netpolicy", ["kill", id]);
  const taken = await Promise.all(Array.from({ length: 5 }, () => pool.take()));
  assert.equal(new Set(taken.map(({ id }) => id)).size, 5);
  for (const box of taken) await box.run("true", { check: true });
});

test("it holds no files of the host", async () => {
  await assert.rejects(Pool.create({ ...QUIET, ro: "." } as PoolOptions), /no 'ro'/);
  const policy = JSON.parse(readFileSync(config ?? "", "utf8"));
  writeFileSync(`${config}.mounts`, JSON.stringify({ ...policy, sandbox: { ro: [process.cwd()] } }), { mode: 0o600 });
  await assert.rejects(Pool.create({ ...QUIET, runtime: "native", config: `${config}.mounts` }), /the policy mounts/);
  assert.deepEqual(ids(), []);
});
