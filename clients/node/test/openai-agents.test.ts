import assert from "node:assert/strict";
import { mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { type TestContext, test } from "node:test";
import { RunState, run, setTracingDisabled, tool } from "@openai/agents";
import {
  InMemoryRemoteSnapshotStore,
  type ManifestInit,
  SandboxAgent,
  SandboxUnsupportedFeatureError,
} from "@openai/agents/sandbox";
import { CredproxySandboxClient, type CredproxySandboxClientOptions } from "credproxy/openai-agents";
import { z } from "zod";
import { openAiModel } from "./models.js";
import { allowedUrl, image, listed, open, QUIET, REFUSED_URL } from "./support.js";

setTracingDisabled(true);

const newClient = (options: CredproxySandboxClientOptions = {}) => new CredproxySandboxClient({ ...QUIET, ...options });

async function openSession(t: TestContext, manifest: ManifestInit, client = newClient()) {
  const session = await client.create({ manifest });
  t.after(() => session.close());
  return session;
}

test("an agent works in the sandbox, and reads the advice on a refusal", async (t) => {
  const model = openAiModel(
    ["apply_patch", { type: "update_file", path: "sum.py", diff: "@@\n-print(6 * 6)\n+print(6 * 7)\n" }],
    ["exec_command", { cmd: "echo $WORD $(python3 sum.py)" }],
    ["exec_command", { cmd: "true", tty: true }],
    ["exec_command", { cmd: `curl -fsS ${allowedUrl}` }],
    ["exec_command", { cmd: `seq 999; curl -fs ${REFUSED_URL}`, max_output_tokens: 20 }],
  );
  const defaultManifest: ManifestInit = {
    entries: { "sum.py": { type: "file", content: "print(6 * 6)\n" } },
    environment: { WORD: "answer" },
  };
  const agent = new SandboxAgent({ name: "worker", model, defaultManifest });
  const told = (await run(agent, "Work.", { sandbox: { client: newClient() } })).finalOutput ?? "";
  assert.ok(!listed().includes("agents-"));
  const { advice } = await (await open(t)).run(`curl -fs ${REFUSED_URL}`);
  assert.ok(advice);
  for (const part of ["answer 42", "tty set to false", "from the origin", advice.trim()])
    assert.ok(told.includes(part), told);
});

test("a run that waits for approval goes on, in its sandbox or from a snapshot", async (t) => {
  mkdirSync("waiting");
  process.chdir("waiting");
  t.after(() => process.chdir(".."));
  for (const snapshot of [undefined, { type: "remote", store: new InMemoryRemoteSnapshotStore() }]) {
    const ask = tool({
      name: "ask",
      description: "",
      parameters: z.object({}),
      needsApproval: true,
      execute: () => "",
    });
    const model = openAiModel(
      ["exec_command", { cmd: "expr 6 '*' 7 > n" }],
      ["ask", {}],
      ["exec_command", { cmd: "echo is $(cat n)" }],
    );
    const agent = new SandboxAgent({ name: "worker", model, tools: [ask] });
    const client = newClient({ snapshot, copy: "." });
    const saved = (await run(agent, "Work.", { sandbox: { client } })).state.toString();
    const sandboxName = /agents-\w{32}/.exec(saved)?.[0] ?? "";
    if (snapshot) await client.delete(await client.deserializeSessionState({ version: 1, sandboxName, manifest: {} }));
    assert.equal(listed().includes(sandboxName), !snapshot);
    const state = await RunState.fromString(agent, saved);
    for (const interruption of state.getInterruptions()) state.approve(interruption);
    assert.match(
      (await run(agent, state, { sandbox: { client: newClient({ snapshot, copy: "." }) } })).finalOutput ?? "",
      /is 42/,
    );
    assert.ok(!listed().includes("agents-"));
  }
});

test("a manifest's entries are put in place", async (t) => {
  mkdirSync("local/sub", { recursive: true });
  writeFileSync("local/sub/file", "local\n");
  const session = await openSession(t, {
    entries: {
      docs: { type: "dir", permissions: 0o700, children: { a: { type: "file", content: "a\n", permissions: 0o600 } } },
      tree: { type: "local_dir", src: "local" },
      "deep/one": { type: "local_file", src: "local/sub/file" },
    },
  });
  await session.exec({
    cmd: "git init -q /tmp/r; cd /tmp/r; mkdir p; echo git > p/f; git add .; git -c user.name=a -c user.email=a@b.test commit -qm a",
  });
  await session.materializeEntry({ path: "repo", entry: { type: "git_repo", repo: "file:///tmp/r", subpath: "p" } });
  const { output } = await session.exec({ cmd: "stat -c %a docs docs/a; cat docs/a tree/sub/file deep/one repo/f" });
  assert.equal(output, "700\n600\na\nlocal\nlocal\ngit\n");
  assert.deepEqual(await session.listDir({ path: "tree" }), [{ name: "sub", path: "tree/sub", type: "dir" }]);
  assert.equal(String(await session.readFile({ path: "deep/one", maxBytes: 3 })), "loc");
  await assert.rejects(session.readFile({ path: "missing" }), /does not exist/);
  await assert.rejects(session.readFile({ path: "/etc/passwd" }), /escapes|outside/);
});

test("a workspace is saved without its ephemeral entries", async (t) => {
  for (const options of [{}, { image }]) {
    const entries: ManifestInit["entries"] = { "key[1]": { type: "file", content: "x", ephemeral: true } };
    const first = await openSession(t, { entries }, newClient(options));
    await first.exec({ cmd: "mkdir d; echo hello > d/note; ln -s d/note link" });
    const second = await openSession(t, {}, newClient(options));
    const archive = await first.persistWorkspace();
    await assert.rejects(second.hydrateWorkspace(archive, { archiveLimits: { maxInputBytes: 10 } }), /maxInputBytes/);
    await second.hydrateWorkspace(archive);
    assert.equal((await second.exec({ cmd: "ls; cat link" })).output, "d\nlink\nhello\n");
  }
});

test("a published port is resolved", async (t) => {
  const session = await openSession(t, {}, newClient({ publish: 8000 }));
  assert.equal((await session.resolveExposedPort(8000)).port, session.sandbox.port(8000));
  await assert.rejects(session.resolveExposedPort(8001), /publish/);
});

test("what cannot be honoured is refused, and leaves no sandbox", async (t) => {
  const client = newClient();
  const manifests: ManifestInit[] = [{ users: ["ann"] }, { entries: { data: { type: "s3_mount", bucket: "b" } } }];
  for (const manifest of manifests) await assert.rejects(client.create({ manifest }), SandboxUnsupportedFeatureError);
  await assert.rejects(client.create({ snapshot: { type: "local" } }), SandboxUnsupportedFeatureError);
  symlinkSync("/etc/passwd", "outward");
  await assert.rejects(
    client.create({ manifest: { entries: { a: { type: "local_file", src: "outward" } } } }),
    /outside/,
  );
  assert.ok(!listed().includes("agents-"));

  const state = (sandboxName: string) => client.deserializeSessionState({ version: 1, sandboxName, manifest: {} });
  await assert.rejects(client.resume(await state((await open(t)).id)), /does not name a sandbox of this client/);
  await assert.rejects(client.resume(await state(`agents-${"0".repeat(32)}`)), /has ended/);
});

test("edited state cannot bring in a file of the host", async (t) => {
  writeFileSync("private", "of the host");
  const client = newClient({ snapshot: { type: "remote", store: new InMemoryRemoteSnapshotStore() } });
  const entries = { key: { type: "local_file", src: "private", ephemeral: true } } as const;
  const session = await openSession(t, { entries, extraPathGrants: [{ path: "/etc" }] }, client);
  assert.equal((await session.exec({ cmd: "cat key" })).output, "of the host");
  const saved = await client.serializeSessionState(session.state);
  const rejoined = await client.resume(await client.deserializeSessionState(saved));
  assert.deepEqual(rejoined.state.manifest.extraPathGrants, []);
  assert.ok(!Buffer.from(await rejoined.persistWorkspace()).includes("of the host"));
  const nested = { top: { type: "dir", ephemeral: true, children: { all: { type: "local_dir", src: "." } } } };
  for (const edited of [entries, nested]) {
    await assert.rejects(client.deserializeSessionState({ ...saved, manifest: { entries: edited } }), /host's files/);
  }
});

test("the model starts in a copied folder, and its output is bounded", async (t) => {
  mkdirSync("project");
  writeFileSync("project/note", "copied\n");
  process.chdir("project");
  t.after(() => process.chdir(".."));
  const model = openAiModel(["exec_command", { cmd: "cat note added; seq 100000" }]);
  const defaultManifest: ManifestInit = { entries: { added: { type: "file", content: "added\n" } } };
  const agent = new SandboxAgent({ name: "worker", model, defaultManifest });
  const told = (await run(agent, "Work.", { sandbox: { client: newClient({ copy: "." }) } })).finalOutput ?? "";
  assert.ok(told.includes("copied\nadded\n") && told.includes("100000") && told.length < 50_000, told.slice(0, 500));
  assert.equal((await openSession(t, defaultManifest, newClient({ ro: "." }))).state.manifest.root, "/workspace");
});
