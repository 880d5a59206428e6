import assert from "node:assert/strict";
import { test } from "node:test";
import { CredproxyBackend } from "credproxy/deepagents";
import { createDeepAgent } from "deepagents";
import { LangChainModel } from "./models.js";
import { allowedUrl, open, REFUSED_URL } from "./support.js";

test("an agent works in the sandbox, and reads the advice on a refusal", async (t) => {
  const box = await open(t);
  const model = new LangChainModel(
    ["write_file", { file_path: "/workspace/sum.py", content: "print(6 * 6)\n" }],
    ["edit_file", { file_path: "/workspace/sum.py", old_string: "* 6", new_string: "* 7" }],
    ["execute", { command: "echo answer $(python3 sum.py)" }],
    ["read_file", { file_path: "/workspace/sum.py" }],
    ["ls", { path: "/workspace" }],
    ["execute", { command: `curl -fsS ${allowedUrl}` }],
    ["execute", { command: `seq 100000; curl -fs ${REFUSED_URL}` }],
  );
  const agent = createDeepAgent({ model, backend: new CredproxyBackend(box) });
  const told = (await agent.invoke({ messages: [{ role: "user", content: "Work." }] })).messages.at(-1)?.text ?? "";
  const { advice } = await box.run(`curl -fs ${REFUSED_URL}`);
  assert.ok(advice);
  for (const part of ["answer 42", "print(6 * 7)", "from the origin", "\n100000\n", "were dropped", advice.trim()])
    assert.ok(told.includes(part), told);
});

test("each file fails alone, and a long command is ended", async (t) => {
  const box = await open(t);
  const backend = new CredproxyBackend(box, { commandTimeout: 200 });
  assert.equal(backend.id, box.id);
  const bytes = Buffer.from([0, 255]);
  const uploads = await backend.uploadFiles(["/usr/a", "a", "a/b", "\0"].map((path) => [path, bytes]));
  assert.deepEqual(
    uploads.map(({ error }) => error),
    ["permission_denied", null, "invalid_path", "invalid_path"],
  );
  const downloads = await backend.downloadFiles(["missing", "/tmp", "a"]);
  assert.deepEqual(
    downloads.map(({ error, content }) => error ?? content),
    ["file_not_found", "is_directory", bytes],
  );
  assert.match((await backend.execute("sleep 30")).output, /ran out of time/);
});

test("a full disk and a device are errors for the model, and file tools get all output", async (t) => {
  const box = await open(t, { tmpSize: "1M" });
  const backend = new CredproxyBackend(box);
  await box.run("seq 20000 > long");
  assert.match(String((await backend.read("/workspace/long", 0, 20000)).content), /\b10000\n/);
  assert.match((await backend.write("/workspace/large.txt", "x".repeat(3 << 20))).error ?? "", /ENOSPC/);
  assert.equal((await backend.downloadFiles(["/dev/null"]))[0]?.error, "invalid_path");
});

test("an edit does not damage a file that is not plain UTF-8", async (t) => {
  const box = await open(t);
  const latin = Buffer.from("café foo", "latin1");
  await box.files.write("latin", latin);
  assert.match((await new CredproxyBackend(box).edit("/workspace/latin", "foo", "bar")).error ?? "", /not UTF-8/);
  assert.deepEqual(await box.files.read("latin"), latin);
  await box.files.write("marked", "\ufefffoo");
  for (const old of ["foo", "bar"]) await new CredproxyBackend(box).edit("/workspace/marked", old, "bar");
  assert.equal(await box.files.readText("marked"), "\ufeffbar");
});
