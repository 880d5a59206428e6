import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { test } from "node:test";
import { image, open } from "./support.js";

test("files keep their bytes, whatever the limit on output", async (t) => {
  const { files } = await open(t, { maxOutput: "1K" });
  const data = randomBytes(3_000_000);
  await files.write("-a/b c", data, { mode: 0o640 });
  assert.ok((await files.read("-a/b c")).equals(data));
  const [entry] = await files.list("-a");
  assert.deepEqual([entry?.name, entry?.type, entry?.size, entry?.mode], ["b c", "file", data.length, 0o640]);
  await assert.rejects(files.read("-a/b c", { maxBytes: 1000 }), { code: "EFBIG" });
  await files.write("empty", "");
  assert.equal(await files.readText("empty"), "");
  await files.remove("-a");
  assert.deepEqual([await files.exists("-a"), await files.exists("empty")], [false, true]);
});

test("errors have Node's codes", async (t) => {
  const { files } = await open(t, { tmpSize: "1M" });
  await files.mkdir("a/b");
  await assert.rejects(files.read("missing"), { code: "ENOENT", path: "missing", errno: -2 });
  await assert.rejects(files.read("a"), { code: "EISDIR" });
  await assert.rejects(files.write("/usr/new", "x"), { code: "EROFS" });
  await assert.rejects(files.write("large", Buffer.alloc(3 << 20)), { code: "ENOSPC" });
});

test("folders are uploaded and downloaded", async (t) => {
  const { files } = await open(t);
  mkdirSync("-x:y/sub", { recursive: true });
  writeFileSync("-x:y/sub/file", "hello");
  await files.upload("-x:y", "copy");
  await assert.rejects(files.download("copy", "small", { maxSize: 2 }), /max-size/);
  await files.download("copy", "back:here", { maxSize: "1M" });
  assert.equal(readFileSync("back:here/sub/file", "utf8"), "hello");
  await assert.rejects(files.download("missing", "nothing"), { name: "SandboxError", message: /missing/ });
});

test("a snapshot starts another sandbox", async (t) => {
  const box = await open(t, { image });
  await box.files.write("/etc/prepared", "yes");
  assert.match(await box.snapshot("prepared"), /^sha256:/);
  await assert.rejects(box.snapshot("prepared"), /replace/);
  await box.snapshot("prepared", { replace: true });
  assert.equal((await (await open(t, { image: "prepared" })).run("cat /etc/prepared")).stdout, "yes");
});
