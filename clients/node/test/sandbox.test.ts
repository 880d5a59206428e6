import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { mkdirSync, writeFileSync } from "node:fs";
import { test } from "node:test";
import {
  NotInstalledError,
  ProtocolError,
  Sandbox,
  SandboxGoneError,
  type SandboxOptions,
  StartError,
} from "credproxy";
import { config, listed, open, QUIET, until } from "./support.js";

function runProgram(options: SandboxOptions, rest: string) {
  const source = `import { Sandbox } from "credproxy";
    const box = await Sandbox.create(${JSON.stringify({ config, ...options })});
    console.log(box.id); ${rest}`;
  return spawnSync(process.execPath, ["--input-type=module", "-e", source], { encoding: "utf8", timeout: 20_000 });
}

test("`await using` ends it", async () => {
  let escaped: Sandbox;
  {
    await using box = await Sandbox.create(QUIET);
    escaped = box;
    assert.ok(listed().includes(box.id));
  }
  assert.ok(!listed().includes(escaped.id));
  await assert.rejects(escaped.run("true"), SandboxGoneError);
  await escaped.close();
});

test("it ends with its process, which it does not keep alive", async () => {
  const endings = ["await box.interpreter().run('1')", "process.exit(0)", "process.kill(process.pid, 'SIGKILL')"];
  for (const ending of endings) {
    const { stdout, status, error } = runProgram({}, ending);
    assert.deepEqual([error, status], [undefined, ending.includes("SIGKILL") ? null : 0]);
    assert.match(stdout, /^\w{12}\n$/);
    await until(() => !listed().includes(stdout.trim()));
  }
});

test("its last lines are shown even if it is never closed", () => {
  mkdirSync("project");
  for (const ending of ["await box.close()", "", "process.exit(0)"]) {
    assert.match(
      runProgram({ copy: "project" }, `await box.run("touch ${process.cwd()}/project/new"); ${ending}`).stderr,
      /netpolicy accept/,
    );
  }
});

test("a kept one is joined by id or name, and outlives close()", async () => {
  const id = runProgram({ keep: true, name: "kept" }, "await box.run('echo hello > note')").stdout.trim();
  await (await Sandbox.connect("kept")).close();
  const box = await Sandbox.connect(id);
  assert.equal(await box.files.readText("note"), "hello\n");
  await box.close();
  await box.kill();
  await assert.rejects(Sandbox.connect(id), StartError);
});

test("every flag of start has an option", async () => {
  const help = spawnSync("netpolicy", ["start", "--help"], { encoding: "utf8" }).stdout;
  const plurals: Record<string, string> = { preset: "presets", "host-port": "hostPorts" };
  const flags = [...help.matchAll(/--([a-z-]+)/g)].map(([, flag]) => flag ?? "").filter((flag) => flag !== "json");
  assert.ok(flags.length > 25);
  for (const flag of flags) {
    const option = plurals[flag] ?? flag.replace(/-(.)/g, (_, letter) => letter.toUpperCase());
    await assert.rejects(Sandbox.create({ [option]: () => {} }), new RegExp(`${option} must`));
  }
});

test("options reach the sandbox, and a value is never a flag", async (t) => {
  const box = await open(t, { env: { A: "--rw=/ b" }, openFiles: 99, idle: 60_000, tmpSize: 1 << 20, noexec: true });
  assert.equal((await box.run('echo "$A"; ulimit -n')).stdout, "--rw=/ b\n99\n");
  await assert.rejects(open(t, { ro: "--noexec" }), { name: "StartError", message: /--noexec/ });
  await assert.rejects(Sandbox.connect("--new", QUIET), StartError);
});

test("a budget and ask are taken", async (t) => {
  const box = await open(t, { ask: true, maxTokens: 5000, maxUsd: 0.1 + 0.2 });
  assert.equal((await box.run("echo ran")).stdout, "ran\n");
  await assert.rejects(open(t, { maxTokens: "lots" }), { name: "StartError", message: /--max-tokens/ });
  await assert.rejects(open(t, { maxUsd: 0 }), { name: "StartError", message: /--max-usd/ });
  await assert.rejects(open(t, { ask: true, learn: "rules.yaml" }), { name: "StartError", message: /--ask/ });
});

test("bad options are named", async (t) => {
  await assert.rejects(open(t, { memroy: "1G" } as SandboxOptions), /no option 'memroy'/);
  await assert.rejects(open(t, { memory: "lots" }), { name: "StartError", message: /lots/ });
  await assert.rejects(open(t, { timeout: 0 }), RangeError);
  await assert.rejects(open(t, { env: { "A=b": "c" } }), TypeError);
});

test("a start can be given up", async () => {
  const controller = new AbortController();
  const start = Sandbox.create({ ...QUIET, name: "unwanted", keep: true, signal: controller.signal });
  controller.abort();
  await assert.rejects(start, { name: "AbortError" });
  assert.ok(!listed().includes("unwanted"));
});

test("a missing or different netpolicy is named", async (t) => {
  const { PATH } = process.env;
  t.after(() => Object.assign(process.env, { PATH }));
  mkdirSync("tools");
  process.env.PATH = `${process.cwd()}/tools`;
  await assert.rejects(Sandbox.create(), NotInstalledError);
  for (const line of ['{"type":"ready","protocol":2}', "hello"]) {
    writeFileSync("tools/netpolicy", `#!/bin/sh\necho '${line}'; read -r line`, { mode: 0o755 });
    await assert.rejects(Sandbox.create(), ProtocolError);
  }
});

test("a sandbox that is ended from outside fails its commands", async (t) => {
  const box = await open(t);
  const sleeper = box.spawn("echo; exec sleep 30");
  await sleeper.stream().next();
  spawnSync("netpolicy", ["kill", box.id]);
  await assert.rejects(sleeper.wait(), SandboxGoneError);
  await assert.rejects(box.run("true"), SandboxGoneError);
});

test("a published port reaches a server inside", async (t) => {
  const box = await open(t, { publish: 8000 });
  await box.run("echo hello > page");
  await box.spawn(["python3", "-um", "http.server", "8000"]).stream().next();
  assert.equal(await (await fetch(`${box.url(8000)}/page`)).text(), "hello\n");
  assert.throws(() => box.port(8001), /not published/);
});
