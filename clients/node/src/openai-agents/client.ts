/** Makes and finds the sandboxes of the OpenAI Agents SDK. */

import { randomBytes } from "node:crypto";
import {
  isNoopSnapshotSpec,
  type Manifest,
  normalizeSandboxClientCreateArgs,
  type RemoteSnapshotSpec,
  type SandboxClient,
  type SandboxClientCreateArgs,
  type SandboxClientOptions,
  type SandboxClientResumeOptions,
  SandboxLifecycleError,
  type Snapshot,
  type SnapshotSpec,
} from "@openai/agents/sandbox";
import { serializeManifestRecord } from "@openai/agents-core/sandbox/internal";
import { StartError } from "../errors.js";
import { type BackendOptions, COMMAND_TIMEOUT_MS } from "../model.js";
import type { SandboxOptions } from "../options.js";
import { Sandbox, sessionOf } from "../sandbox.js";
import { checkManifest, materialize, readSavedManifest, refuse, withDefaultRoot } from "./manifest.js";
import { CredproxySandboxSession, ephemeralPathsOf, type CredproxySandboxSessionState as State } from "./session.js";

export interface CredproxySandboxClientOptions
  extends Omit<SandboxOptions, "name">,
    BackendOptions,
    SandboxClientOptions {
  /** Where workspaces are saved, so that a session can be resumed after its sandbox has ended. */
  snapshot?: SnapshotSpec;
}

type Options = CredproxySandboxClientOptions;

const STATE_VERSION = 1;

/** Saved state may be tampered with, so it can name only a sandbox of this backend, by a name that nobody can guess. */
const NAME = /^agents-[0-9a-f]{32}$/;

function newName(): string {
  return `agents-${randomBytes(16).toString("hex")}`;
}

function toRemote(spec: SnapshotSpec | undefined): RemoteSnapshotSpec | undefined {
  if (spec?.type === "remote") return spec as RemoteSnapshotSpec;
  if (spec && !isNoopSnapshotSpec(spec)) refuse(`'${spec.type}' snapshots`, "give a 'remote' one, with a store");
  return undefined;
}

export class CredproxySandboxClient implements SandboxClient<Options, State> {
  readonly backendId = "credproxy";
  readonly #options: Options;
  readonly #sessions = new Map<string, CredproxySandboxSession>();

  constructor(options: Options = {}) {
    this.#options = options;
  }

  async create(args?: SandboxClientCreateArgs<Options> | Manifest, given?: Options): Promise<CredproxySandboxSession> {
    const { snapshot, archiveLimits, ...rest } = normalizeSandboxClientCreateArgs(args, given);
    const options = { ...this.#options, ...rest.options };
    const manifest = withDefaultRoot(rest.manifest, options);
    const environment = await manifest.resolveEnvironment();
    const state = { manifest, environment, snapshotSpec: toRemote(snapshot ?? options.snapshot) };
    return this.#start({ ...state, sandboxName: newName() }, options, async (session) => {
      session.setArchiveLimits(archiveLimits);
      await materialize(session.sandbox, manifest);
    });
  }

  resolveTrustedManifestForResume(manifest: Manifest, given?: Options): Manifest {
    return withDefaultRoot(manifest, { ...this.#options, ...given });
  }

  async #start(state: State, options: Options, fill: (session: CredproxySandboxSession) => Promise<void>) {
    const { commandTimeout, snapshot, ...sandboxOptions } = options;
    if (options.name !== undefined) refuse("the option 'name' here", "each session names its own");
    checkManifest(state.manifest);
    const session = this.#adopt(await Sandbox.create({ ...sandboxOptions, name: state.sandboxName }), state, options);
    try {
      await fill(session);
      return session;
    } catch (error) {
      await session.close();
      throw error;
    }
  }

  #adopt(sandbox: Sandbox, state: State, { commandTimeout = COMMAND_TIMEOUT_MS }: Options): CredproxySandboxSession {
    for (const [name, other] of this.#sessions) if (sessionOf(other.sandbox).isOver) this.#sessions.delete(name);
    const session = new CredproxySandboxSession(sandbox, state, commandTimeout);
    this.#sessions.set(state.sandboxName, session);
    return session;
  }

  /** Returns nothing if the sandbox has ended. */
  async #join({ sandboxName }: State, { onMessage }: Options): Promise<Sandbox | undefined> {
    if (!NAME.test(sandboxName)) throw new SandboxLifecycleError("the state does not name a sandbox of this client");
    const own = this.#sessions.get(sandboxName)?.sandbox;
    if (own && !sessionOf(own).isOver) {
      if (await own.isRunning()) return own;
      await own.close();
    }
    try {
      return await Sandbox.connect(sandboxName, { onMessage });
    } catch (error) {
      if (error instanceof StartError) return undefined;
      throw error;
    }
  }

  /** Joins the sandbox if it still runs, and otherwise restores the saved workspace in a new one. */
  async resume(state: State, given: SandboxClientResumeOptions<Options> = {}): Promise<CredproxySandboxSession> {
    const options = { ...this.#options, ...given.clientOptions };
    const snapshotSpec = state.snapshotSpec ?? toRemote(options.snapshot);
    const sandbox = await this.#join(state, options);
    if (sandbox) return this.#adopt(sandbox, { ...state, snapshotSpec }, options);
    if (!state.snapshot || !snapshotSpec) {
      const instead = "give the client 'keep' or a 'snapshot' to resume in another process";
      throw new SandboxLifecycleError(`the sandbox has ended, and there is no saved workspace to restore: ${instead}`);
    }
    const { data } = await snapshotSpec.store.load({ id: state.snapshot.id });
    const restored = { ...state, snapshotSpec, sandboxName: newName(), exposedPorts: undefined };
    return this.#start(restored, options, async (session) => {
      session.setArchiveLimits(given.archiveLimits);
      await session.hydrateWorkspace(data);
      await materialize(session.sandbox, state.manifest, true);
    });
  }

  async delete(state: State): Promise<void> {
    await (await this.#join(state, this.#options))?.kill();
  }

  canPersistOwnedSessionState(state: State): boolean {
    return state.snapshotSpec !== undefined;
  }

  /** Saves the workspace too, if there is a store. The manifest's variables are saved with their values, unless ephemeral. */
  async serializeSessionState(state: State): Promise<Record<string, unknown>> {
    const { sandboxName, snapshotSpec } = state;
    const session = this.#sessions.get(sandboxName);
    if (snapshotSpec && session && !sessionOf(session.sandbox).isOver) {
      const { store, id = state.snapshot?.id, metadata } = snapshotSpec;
      state.snapshot = {
        type: "remote",
        ...(await store.save({ id, metadata, data: await session.persistWorkspace() })),
      };
    }
    const manifest = serializeManifestRecord(state.manifest);
    const ephemeralPaths = ephemeralPathsOf(state);
    return { version: STATE_VERSION, sandboxName, manifest, ephemeralPaths, snapshot: state.snapshot ?? null };
  }

  async deserializeSessionState(saved: Record<string, unknown>): Promise<State> {
    if (saved.version !== STATE_VERSION) {
      throw new SandboxLifecycleError(
        `the state has version ${saved.version}, and this package reads ${STATE_VERSION}`,
      );
    }
    const manifest = readSavedManifest(saved.manifest as Record<string, unknown>);
    const snapshot = saved.snapshot as Snapshot | null;
    return {
      manifest,
      snapshot,
      ephemeralPaths: [saved.ephemeralPaths ?? []].flat().map(String),
      sandboxName: String(saved.sandboxName),
      environment: await manifest.resolveEnvironment(),
    };
  }
}
