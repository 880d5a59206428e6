/** Puts the entries of a manifest into a sandbox. */

import { realpath, stat } from "node:fs/promises";
import { dirname, relative, resolve } from "node:path";
import {
  cloneManifest,
  type Entry,
  type GitRepo,
  Manifest,
  normalizeRelativePath,
  permissionsForSandboxEntry,
  SandboxConfigurationError,
  SandboxUnsupportedFeatureError,
} from "@openai/agents/sandbox";
import { deserializeManifest } from "@openai/agents-core/sandbox/internal";
import type { SandboxOptions } from "../options.js";
import type { Sandbox } from "../sandbox.js";

const ENTRY_TYPES = ["dir", "file", "local_file", "local_dir", "git_repo"];

// $1 is the repository, $2 the ref, $3 the part of it that is wanted, and $4 the target.
const CLONE = `clone=$(mktemp -d); trap 'rm -rf "$clone"' EXIT; cd "$clone"
git init -q; git remote add -- origin "$1"; git fetch -q --depth 1 -- origin "$2"; git checkout -q FETCH_HEAD
if [ -d "./$3" ]; then mkdir -p "$4"; cp -R "./$3/." "$4"; else cp "./$3" "$4"; fi`;

export function refuse(feature: string, instead: string): never {
  throw new SandboxUnsupportedFeatureError(`credproxy's sandboxes do not support ${feature}: ${instead}`);
}

export function refuseUser(user: unknown): void {
  if (user) refuse("users, groups or runAs", "every command has the same user");
}

export function checkManifest(manifest: Manifest): void {
  const instead = "mount the host's folders with the client's options 'ro', 'rw' or 'copy'";
  refuseUser(manifest.users.length + manifest.groups.length);
  if (manifest.extraPathGrants.some((grant) => grant.hostPath)) refuse("a path grant with a hostPath", instead);
  for (const { entry, logicalPath } of manifest.iterEntries()) {
    refuseUser(entry.group);
    if (!ENTRY_TYPES.includes(entry.type)) refuse(`the ${entry.type} at ${logicalPath}`, instead);
  }
}

/** The SDK's rule: a local source is in the current folder or a granted one, also once links are followed. */
async function localSource(source: string, isFolder: boolean, manifest: Manifest): Promise<string> {
  const path = await realpath(source);
  if ((await stat(path)).isDirectory() !== isFolder) {
    throw new SandboxConfigurationError(`${source} is not a ${isFolder ? "folder" : "file"}`);
  }
  for (const base of [".", ...manifest.extraPathGrants.map((grant) => grant.path)]) {
    const realBase = await realpath(base).catch(() => undefined); // a grant may name a path that only the sandbox has
    if (realBase && relative(realBase, path).split("/")[0] !== "..") return path;
  }
  throw new SandboxConfigurationError(`${source} is outside the current folder and the manifest's extraPathGrants`);
}

/** git runs inside, so the sandbox's policy must allow the repository. */
async function clone(sandbox: Sandbox, { host = "github.com", repo, ref, subpath }: GitRepo, target: string) {
  const url = repo.includes("://") ? repo : `https://${host}/${repo.replace(/\.git$/, "")}.git`;
  const part = normalizeRelativePath(subpath ?? "");
  await sandbox.run(["sh", "-ec", CLONE, "sh", url, ref ?? "HEAD", part, target], { check: true });
}

async function place(sandbox: Sandbox, manifest: Manifest, entry: Entry, path: string): Promise<void> {
  if (entry.type === "file") {
    const mode = permissionsForSandboxEntry(entry.permissions).toMode() & 0o7777;
    return sandbox.files.write(path, entry.content, { mode });
  }
  await sandbox.files.mkdir(entry.type === "dir" || entry.type === "local_dir" ? path : dirname(path));
  if (entry.type === "git_repo") await clone(sandbox, entry, path);
  if (entry.type === "local_file") await sandbox.files.upload(await localSource(entry.src, false, manifest), path);
  if (entry.type === "local_dir") await sandbox.files.upload(`${await localSource(entry.src, true, manifest)}/.`, path);
}

function ephemeralEntries(manifest: Manifest) {
  const tops = [...manifest.ephemeralEntryPaths()];
  return [...manifest.iterEntries()].filter(({ logicalPath }) =>
    tops.some((top) => `${logicalPath}/`.startsWith(`${top}/`)),
  );
}

/** Saved state may be edited, so it must not make a restore read from the host. The SDK saves no ephemeral entry. */
export function readSavedManifest(saved: Record<string, unknown>): Manifest {
  const manifest = deserializeManifest({ ...saved, extraPathGrants: [] });
  for (const { entry, logicalPath } of ephemeralEntries(manifest)) {
    if (entry.type === "local_file" || entry.type === "local_dir") {
      throw new SandboxConfigurationError(
        `saved state cannot bring in the host's files, as it would at ${logicalPath}`,
      );
    }
  }
  return manifest;
}

/**
 * A manifest with the SDK's default root goes to the working folder, where `copy` or `rw` shows it.
 * This follows from the options alone, since the SDK checks the root of saved state before there is a sandbox.
 */
export function withDefaultRoot(manifest: Manifest, { copy = [], rw = [] }: SandboxOptions): Manifest {
  if (manifest.root !== new Manifest().root) return manifest;
  for (const mount of [copy, rw].flat()) {
    const [source = "", inside = source] = String(mount).split(":");
    const below = relative(source, ".");
    if (below.split("/")[0] !== "..") return cloneManifest({ ...manifest, root: resolve(inside, below) });
  }
  return manifest;
}

export async function materialize(sandbox: Sandbox, manifest: Manifest, onlyEphemeral = false): Promise<void> {
  const entries = onlyEphemeral ? ephemeralEntries(manifest) : [...manifest.iterEntries()];
  await sandbox.files.mkdir(manifest.root);
  for (const { entry, absolutePath } of entries) await place(sandbox, manifest, entry, absolutePath);
  // Last and from the inside out, since a folder may become read-only.
  for (const { entry, absolutePath } of entries.reverse()) {
    if (entry.type === "file" || entry.permissions === undefined) continue;
    const mode = permissionsForSandboxEntry(entry.permissions).toMode() & 0o7777;
    await sandbox.run(["chmod", mode.toString(8), absolutePath], { check: true });
  }
}
