import assert from "node:assert/strict";
import { test } from "node:test";
import { SandboxError } from "credproxy";
import { open } from "./support.js";

test("variables last, also past an error", async (t) => {
  await using python = (await open(t, { maxOutput: "1K" })).interpreter();
  const first = await python.run("import sys; x = 41; print('é\\0', end=''); print('b', file=sys.stderr)");
  assert.deepEqual([first.status, first.stdout, first.stderr, first.value], ["success", "é\0", "b\n", null]);
  assert.equal((await python.run("1 / 0")).error?.name, "ZeroDivisionError");
  const [, second] = await Promise.all([python.run("x += 1"), python.run("x")]);
  assert.equal(second.value, "42");
});

test("output of any length is parted from the reply", async (t) => {
  const python = (await open(t)).interpreter();
  for (let length = 65_480; length < 65_540; length++) {
    const { stdout, value } = await python.run(`print('a' * ${length}, end=''); 'b' * ${length}`);
    assert.deepEqual([stdout.length, value?.length], [length, length + 2]);
  }
});

test("a time-out or an abort keeps the variables", async (t) => {
  const python = (await open(t)).interpreter();
  assert.equal((await python.run("x = 1\nwhile True: pass", { timeout: 100 })).status, "timeout");
  const controller = new AbortController();
  const options = { signal: controller.signal, onStdout: () => controller.abort() };
  await assert.rejects(python.run("import time; print(); time.sleep(30)", options), { name: "AbortError" });
  assert.equal((await python.run("x")).value, "1");
});

test("one that dies or will not stop is replaced", async (t) => {
  const python = (await open(t)).interpreter();
  const death = await python.run("x = 1; print('last'); import os; os._exit(3)");
  assert.deepEqual([death.status, death.stdout], ["died", "last\n"]);
  const stubborn = "import signal, time; signal.signal(signal.SIGALRM, signal.SIG_IGN); time.sleep(30)";
  assert.equal((await python.run(stubborn, { timeout: 50 })).status, "died");
  assert.equal((await python.run("x")).error?.name, "NameError");
});

test("a missing Python is named", async (t) => {
  const python = (await open(t)).interpreter({ python: "python9" });
  await assert.rejects(python.run("1"), { name: SandboxError.name, message: /python9/ });
});

test("each call has its own refusals", async (t) => {
  const python = (await open(t)).interpreter();
  const refused = await python.run("import socket; socket.gethostbyname('unlisted.test')");
  assert.match(refused.advice, /refused dns:unlisted\.test/);
  assert.deepEqual((await python.run("1")).denied, []);
});

test("an early abort keeps the variables, and a loss is told to the next call", async (t) => {
  const python = (await open(t)).interpreter();
  await python.run("import signal, time; x = 1");
  for (let turn = 0; turn < 50; turn++) {
    const controller = new AbortController();
    setImmediate(() => controller.abort());
    await assert.rejects(python.run("time.sleep(9)", { signal: controller.signal }), { name: "AbortError" });
    assert.equal((await python.run("x")).value, "1");
  }
  const stubborn = "signal.signal(signal.SIGINT, signal.SIG_IGN); print(); time.sleep(9)";
  await assert.rejects(python.run(stubborn, { onStdout: () => Promise.reject(new Error("enough")) }), /enough/);
  assert.deepEqual([(await python.run("1")).status, (await python.run("1")).status], ["died", "success"]);
});
