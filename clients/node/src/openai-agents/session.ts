/** One sandbox, as the OpenAI Agents SDK works with it. */

import { applyDiff, type Editor, type ToolOutputImage } from "@openai/agents";
import {
  type ExecCommandArgs,
  type ExposedPortEndpoint,
  type ListDirectoryArgs,
  Manifest,
  type MaterializeEntryArgs,
  type ReadFileArgs,
  type RemoteSnapshotSpec,
  recordExposedPortEndpoint,
  SandboxArchiveError,
  type SandboxArchiveLimits,
  type SandboxDirectoryEntry,
  type SandboxExecResult,
  SandboxExposedPortUnavailableError,
  type SandboxSession,
  type SandboxSessionState,
  SandboxWorkspaceReadNotFoundError,
  SandboxError as SdkError,
  type ViewImageArgs,
  type WorkspaceArchiveData,
  type WorkspaceArchiveOptions,
  WorkspacePathPolicy,
} from "@openai/agents/sandbox";
import {
  formatExecResponse,
  imageOutputFromBytes,
  MAX_VIEW_IMAGE_BYTES,
  mergeManifestDelta,
  toUint8Array,
  truncateOutput,
} from "@openai/agents-core/sandbox/internal";
import { CommandError } from "../errors.js";
import { codeOf } from "../files.js";
import { withNotes } from "../model.js";
import { complete } from "../process.js";
import { type Sandbox, sessionOf } from "../sandbox.js";
import { checkManifest, materialize, refuse, refuseUser } from "./manifest.js";

export interface CredproxySandboxSessionState extends SandboxSessionState {
  sandboxName: string;
  /** Where the workspace is saved. It is not serialized. */
  snapshotSpec?: RemoteSnapshotSpec;
  /** A saved manifest lacks its ephemeral entries, but a sandbox that is rejoined still has their files. */
  ephemeralPaths?: string[];
}

export function ephemeralPathsOf({ manifest, ephemeralPaths = [] }: CredproxySandboxSessionState): string[] {
  return [...new Set([...manifest.ephemeralPersistencePaths(), ...ephemeralPaths])];
}

const MOST_ARCHIVE_BYTES = 1 << 30;
const DEFAULT_OUTPUT_TOKENS = 10_000;

export function checkArchiveLimits(limits: SandboxArchiveLimits | null | undefined): void {
  if (limits?.maxExtractedBytes != null || limits?.maxMembers != null) {
    refuse("maxExtractedBytes or maxMembers", "an archive is unpacked inside, within 'tmpSize' or 'rootSize'");
  }
}

export class CredproxySandboxSession implements SandboxSession<CredproxySandboxSessionState> {
  #archiveLimits: SandboxArchiveLimits | null | undefined;

  constructor(
    readonly sandbox: Sandbox,
    readonly state: CredproxySandboxSessionState,
    private readonly commandTimeout: number,
  ) {}

  #resolve(path: string | undefined, forWrite = false): string {
    return new WorkspacePathPolicy(this.state.manifest).resolve(path, { forWrite }).path;
  }

  supportsPty(): boolean {
    return false;
  }

  /** Waits for the command's end, since the SDK lets a model return to a running command only on a terminal. */
  async exec({ cmd, workdir, shell, login, tty, maxOutputTokens, runAs }: ExecCommandArgs): Promise<SandboxExecResult> {
    refuseUser(runAs);
    if (tty) refuse("a terminal", "run the command with tty set to false");
    const result = await this.sandbox.run(shell ? [shell, login ? "-lc" : "-c", cmd] : cmd, {
      cwd: this.#resolve(workdir),
      env: this.state.environment,
      timeout: this.commandTimeout,
    });
    const { text, originalTokenCount } = truncateOutput(result.output, maxOutputTokens ?? DEFAULT_OUTPUT_TOKENS);
    const { stdout, stderr, exitCode, durationMs } = result;
    const output = withNotes(text, result);
    return { output, stdout, stderr, exitCode, originalTokenCount, wallTimeSeconds: durationMs / 1000 };
  }

  /** The SDK hides the text of an error from the model, so one that the model can put right is returned. */
  async execCommand(args: ExecCommandArgs): Promise<string> {
    try {
      return formatExecResponse(await this.exec(args));
    } catch (error) {
      if (error instanceof SdkError) return `The command was not run: ${error.message}`;
      throw error;
    }
  }

  /** As in the SDK's own sessions, `maxBytes` cuts the file short. */
  async readFile({ path, runAs, maxBytes }: ReadFileArgs): Promise<Buffer> {
    refuseUser(runAs);
    try {
      return (await this.sandbox.files.read(this.#resolve(path))).subarray(0, maxBytes);
    } catch (error) {
      throw codeOf(error) === "ENOENT" ? new SandboxWorkspaceReadNotFoundError(`${path} does not exist`) : error;
    }
  }

  async viewImage({ path, runAs }: ViewImageArgs): Promise<ToolOutputImage> {
    refuseUser(runAs);
    const bytes = await this.sandbox.files.read(this.#resolve(path), { maxBytes: MAX_VIEW_IMAGE_BYTES });
    return imageOutputFromBytes(path, bytes);
  }

  async listDir({ path, runAs }: ListDirectoryArgs): Promise<SandboxDirectoryEntry[]> {
    refuseUser(runAs);
    const { path: folder, workspaceRelativePath } = new WorkspacePathPolicy(this.state.manifest).resolve(path);
    const prefix = workspaceRelativePath ?? folder;
    return (await this.sandbox.files.list(folder)).map(({ name, type }) => ({
      name,
      path: prefix ? `${prefix}/${name}` : name,
      type: type === "folder" ? "dir" : type === "file" ? "file" : "other",
    }));
  }

  async pathExists(path: string, runAs?: string): Promise<boolean> {
    refuseUser(runAs);
    return this.sandbox.files.exists(this.#resolve(path));
  }

  async directoryExists(path: string, runAs?: string): Promise<boolean> {
    const exists = await this.pathExists(path, runAs);
    return exists && (await this.sandbox.files.stat(this.#resolve(path))).type === "folder";
  }

  createEditor(runAs?: string): Editor {
    refuseUser(runAs);
    const { files } = this.sandbox;
    return {
      createFile: async ({ path, diff }) => {
        const target = this.#resolve(path, true);
        if (await files.exists(target)) throw new Error(`${path} exists already`);
        await files.write(target, applyDiff("", diff, "create"));
      },
      updateFile: async ({ path, diff, moveTo }) => {
        const [source, target] = [this.#resolve(path, true), this.#resolve(moveTo ?? path, true)];
        const text = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true }).decode(await files.read(source));
        await files.write(target, applyDiff(text, diff), { mode: (await files.stat(source)).mode });
        if (target !== source) await files.remove(source);
      },
      deleteFile: async ({ path }) => {
        if (await this.directoryExists(path)) throw new Error(`${path} is a folder`);
        await files.remove(this.#resolve(path, true));
      },
    };
  }

  async materializeEntry({ path, entry, runAs }: MaterializeEntryArgs): Promise<void> {
    const { root, extraPathGrants } = this.state.manifest;
    const inside = new WorkspacePathPolicy({ root }).resolve(path).workspaceRelativePath ?? path;
    await this.applyManifest(new Manifest({ root, extraPathGrants, entries: { [inside]: entry } }), runAs);
  }

  async applyManifest(manifest: Manifest, runAs?: string): Promise<void> {
    refuseUser(runAs);
    checkManifest(manifest);
    const merged = mergeManifestDelta(this.state.manifest, manifest);
    const { root, extraPathGrants } = merged;
    await materialize(this.sandbox, new Manifest({ root, extraPathGrants, entries: manifest.entries }));
    this.state.environment = { ...this.state.environment, ...(await manifest.resolveEnvironment()) };
    this.state.manifest = merged;
  }

  /** The fewest paths that cover all that is not ephemeral, since not every tar can exclude. */
  async #lasting(path: string, ephemeral: string[], isFolder = true): Promise<string[]> {
    const tops = ephemeral.map((top) => (top ? `./${top}` : "."));
    if (tops.includes(path)) return [];
    if (!isFolder || !tops.some((top) => top.startsWith(`${path}/`))) return [path];
    const members: string[] = [];
    for (const { name, type } of await this.sandbox.files.list(`${this.state.manifest.root}/${path}`)) {
      members.push(...(await this.#lasting(`${path}/${name}`, ephemeral, type === "folder")));
    }
    return members;
  }

  /** Returns a tar archive of all but the ephemeral entries. tar runs inside, so the host never reads the archive. */
  async persistWorkspace(): Promise<Uint8Array> {
    const { manifest } = this.state;
    const members = await this.#lasting(".", ephemeralPathsOf(this.state));
    const tar = ["tar", "-cf", "-", ...(members.length > 0 ? members : ["--no-recursion", "."])];
    // Otherwise GNU tar reads a backslash in a name as an escape.
    const options = { cwd: manifest.root, env: { TAR_OPTIONS: "--no-unquote" } };
    const result = await complete(sessionOf(this.sandbox), tar, options, MOST_ARCHIVE_BYTES);
    if (result.truncated) throw new SandboxArchiveError("the workspace is larger than 1 GiB");
    if (result.status !== "success") throw new CommandError(result);
    return result.stdoutBytes;
  }

  setArchiveLimits(limits?: SandboxArchiveLimits | null): void {
    checkArchiveLimits(limits);
    this.#archiveLimits = limits;
  }

  /** Unpacks the archive over the workspace. */
  async hydrateWorkspace(data: WorkspaceArchiveData, options: WorkspaceArchiveOptions = {}): Promise<void> {
    const { archiveLimits = this.#archiveLimits } = options;
    checkArchiveLimits(archiveLimits);
    const input = await toUint8Array(data);
    if (input.length > (archiveLimits?.maxInputBytes ?? Infinity)) {
      throw new SandboxArchiveError(`the archive has ${input.length} bytes, which is more than maxInputBytes`);
    }
    await this.sandbox.files.mkdir(this.state.manifest.root);
    await this.sandbox.run(["tar", "-xpof", "-"], { cwd: this.state.manifest.root, input, check: true });
  }

  async resolveExposedPort(port: number): Promise<ExposedPortEndpoint> {
    if (this.sandbox.ports[port] === undefined) {
      throw new SandboxExposedPortUnavailableError(`port ${port} is not in the client's option 'publish'`);
    }
    return recordExposedPortEndpoint(
      this.state,
      { host: "127.0.0.1", port: this.sandbox.port(port), tls: false },
      port,
    );
  }

  running(): Promise<boolean> {
    return this.sandbox.isRunning();
  }

  /** Ends the sandbox, also a kept one. */
  close(): Promise<void> {
    return this.sandbox.kill();
  }
}
