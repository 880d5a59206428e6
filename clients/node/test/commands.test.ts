import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { test } from "node:test";
import { CommandError, type RunOptions, SandboxGoneError } from "credproxy";
import { allowedUrl, open, REFUSED_URL } from "./support.js";

test("a string goes to the shell, and a list does not", async (t) => {
  const box = await open(t);
  const result = await box.run("pwd; echo $A >&2; cat; exit 3", { cwd: "/tmp", env: { A: "b" }, input: "in" });
  assert.deepEqual([result.stdout, result.stderr, result.exitCode, result.status], ["/tmp\nin", "b\n", 3, "error"]);
  assert.equal((await box.run(["echo", "$A; x"])).stdout, "$A; x\n");
  assert.equal((await box.run(["missing"])).exitCode, 127);
  await assert.rejects(box.run("echo why >&2; false", { check: true }), { name: CommandError.name, message: /why/ });
});

test("a bad command fails alone", async (t) => {
  const box = await open(t);
  await assert.rejects(box.run("x".repeat(9 << 20)), RangeError);
  await assert.rejects(box.run("true", { timeOut: 1 } as RunOptions), /no option 'timeOut'/);
  await assert.rejects(box.run("echo; sleep 30", { onStdout: () => assert.fail("mine") }), /mine/);
  assert.equal((await box.run("true")).status, "success");
});

test("streamed output never splits a character", async (t) => {
  const pieces: string[] = [];
  const script = String.raw`for byte in 141 360 237 230 200 342; do printf "\\$byte"; sleep 0.03; done`;
  await (await open(t)).run(script, { onStdout: (text) => pieces.push(text) });
  assert.equal(pieces.join(""), "a😀\ufffd");
});

test("many commands move their own bytes at once", async (t) => {
  const box = await open(t);
  const inputs = Array.from({ length: 20 }, (_, index) => randomBytes(index * 150_001));
  const results = await Promise.all(inputs.map((input) => box.run(["cat"], { input })));
  assert.ok(inputs.every((input, index) => results[index]?.stdoutBytes.equals(input)));
  assert.equal((await box.run(["true"], { input: Buffer.alloc(5 << 20) })).status, "success");
});

test("endless output takes bounded memory", async (t) => {
  const result = await (await open(t, { maxOutput: "unlimited" })).run("head -c 70M /dev/zero");
  assert.ok(result.truncated && result.stdoutBytes.length <= 64 << 20);
});

test("a time-out or an abort ends the command and its children", async (t) => {
  const box = await open(t);
  assert.equal((await box.run("sleep 31 & sleep 31", { timeout: 100 })).status, "timeout");
  const controller = new AbortController();
  const options = { signal: controller.signal, onStdout: () => controller.abort() };
  await assert.rejects(box.run("sleep 31 & echo; wait", options), { name: "AbortError" });
  await assert.rejects(box.run("touch ran", options), { name: "AbortError" });
  assert.equal((await box.run("pgrep -x sleep; ls")).stdout, "");
});

test("a background command takes input and signals", async (t) => {
  const box = await open(t);
  const cat = box.spawn(["cat"]);
  void cat.write("one ");
  void cat.write("two");
  cat.endInput();
  let text = "";
  for await (const piece of cat.stream()) text += piece.text;
  assert.deepEqual([text, (await cat.wait()).stdout], ["one two", "one two"]);
  await assert.rejects(cat.write("three"), /input has been ended/);

  const trapper = box.spawn("trap 'exit 7' USR1; echo; sleep 30 & wait");
  await trapper.stream().next();
  trapper.signal("SIGUSR1");
  assert.equal((await trapper.wait()).exitCode, 7);
  assert.notEqual((await box.spawn("sleep 30").kill()).status, "success");
});

test("a refusal is in the result, and is reported", async (t) => {
  const lines: string[] = [];
  const box = await open(t, { onMessage: (line) => lines.push(line) });
  assert.deepEqual((await box.run(`curl -fsS ${allowedUrl}`, { check: true })).denied, []);
  const { denied, advice } = await box.run(`curl -fsS ${REFUSED_URL}`);
  for (const text of [denied[0]?.request, advice, lines.join()]) assert.match(text ?? "", /other\.example\.test/);
  assert.match(lines.join(), /--allow https:\/\/other\.example\.test/);
});

test("only a sandbox's own option passes a variable on", async (t) => {
  const box = await open(t, { env: { ALLOWED_URL: null } });
  assert.equal((await box.run("echo $ALLOWED_URL")).stdout, `${allowedUrl}\n`);
  await assert.rejects(box.run("env", { env: JSON.parse('{"POLICY": null}') }), TypeError);
});

test("kill ends what a command left behind", async (t) => {
  const box = await open(t);
  const starter = box.spawn("sleep 30 & until pgrep -x sleep; do :; done");
  await starter.wait();
  assert.equal((await box.run("pgrep -cx sleep")).stdout, "1\n");
  await starter.kill();
  assert.equal((await box.run("pgrep -cx sleep")).stdout, "0\n");
});

test("wrong arguments and async listeners that fail reject the call", async (t) => {
  const box = await open(t);
  for (const command of ['["sleep", 1]', "[]", "null", '"a\\u0000"'])
    await assert.rejects(box.run(JSON.parse(command)), TypeError);
  await assert.rejects(box.run("ls", JSON.parse('{"cwd": 5}')), TypeError);
  await assert.rejects(box.files.write("a", "b", JSON.parse('{"append": true}')), /no option 'append'/);
  await assert.rejects(box.run("echo; sleep 30", { onStdout: () => Promise.reject(new Error("enough")) }), /enough/);
});

test("the output so far outlasts the sandbox", async (t) => {
  const box = await open(t, { timeout: 1500 });
  const hasOutput = (error: unknown) => error instanceof SandboxGoneError && error.result?.stdout === "part\n";
  await assert.rejects(box.run("echo part; sleep 30"), hasOutput);
});
