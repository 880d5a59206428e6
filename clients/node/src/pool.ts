/** Sandboxes that are started before they are needed. */

import { abortable } from "./deferred.js";
import { SandboxError, SandboxGoneError, StartError } from "./errors.js";
import { assignments, refuseOthers, type SandboxOptions } from "./options.js";
import { Sandbox, sessionOf } from "./sandbox.js";

const NOT_FOR_POOLS = ["copy", "ro", "rw", "home", "env", "name", "learn", "keep", "signal"] as const;

export interface PoolOptions extends Omit<SandboxOptions, (typeof NOT_FOR_POOLS)[number]> {
  /** How many unused sandboxes to keep ready. It is 2 by default. */
  size?: number;
}

export interface TakeOptions {
  files?: Readonly<Record<string, string | Uint8Array>>;
  env?: Readonly<Record<string, string>>;
  signal?: AbortSignal;
}

export class Pool implements AsyncDisposable {
  readonly #size: number;
  readonly #options: SandboxOptions;
  /** The unused sandboxes, oldest first. A start that failed stays here until `take` meets it. */
  readonly #unused: Promise<Sandbox>[] = [];
  readonly #starting = new Set<Promise<Sandbox>>();
  readonly #started = new Set<Sandbox>();
  #isClosed = false;

  /** Resolves when all of its sandboxes are ready. They run under gVisor unless `runtime` says otherwise. */
  static async create({ size = 2, ...options }: PoolOptions = {}): Promise<Pool> {
    if (!Number.isInteger(size) || size < 1) throw new RangeError("a pool's size must be a whole number above 0");
    for (const option of NOT_FOR_POOLS) {
      if ((options as SandboxOptions)[option]) {
        const reason = "a pool's sandboxes are alike and hold nothing of yours";
        throw new TypeError(`${reason}, so it has no '${option}': give files and variables to take()`);
      }
    }
    const pool = new Pool(size, { ...options, runtime: options.runtime ?? "gvisor" });
    try {
      await Promise.all(pool.#unused);
    } catch (error) {
      await pool.close();
      throw error;
    }
    return pool;
  }

  private constructor(size: number, options: SandboxOptions) {
    this.#size = size;
    this.#options = options;
    this.#fill(size);
  }

  #checkOpen(): void {
    if (this.#isClosed) throw new SandboxError("the pool is closed");
  }

  #fill(count: number): void {
    while (this.#unused.length < count) {
      const start = this.#start();
      const forget = () => this.#starting.delete(start);
      this.#starting.add(start);
      this.#unused.push(start);
      start.then(forget, forget);
    }
  }

  async #start(): Promise<Sandbox> {
    const sandbox = await Sandbox.create(this.#options);
    for (const other of this.#started) if (sessionOf(other).isOver) this.#started.delete(other);
    this.#started.add(sandbox);
    const { mounts } = sessionOf(sandbox).description;
    if (mounts.length === 0) return sandbox;
    await sandbox.close();
    const reason = `the policy mounts ${mounts.join(", ")}, and a pool's sandboxes hold no files of yours`;
    throw new StartError(`${reason}: give the pool a 'config' without mounts`);
  }

  /** Returns a sandbox that nobody has used, with these files and variables. Closing it destroys it. */
  async take({ files = {}, env = {}, signal, ...others }: TakeOptions = {}): Promise<Sandbox> {
    refuseOthers(others);
    assignments(env);
    const sandbox = await this.#nextLiving(signal);
    try {
      sessionOf(sandbox).env = { ...env };
      for (const [path, data] of Object.entries(files)) await sandbox.files.write(path, data);
      return sandbox;
    } catch (error) {
      await sandbox.close();
      throw error;
    }
  }

  /** All that were waiting may have died, or failed for a cause that has passed. Only a new one's failure counts. */
  async #nextLiving(signal: AbortSignal | undefined): Promise<Sandbox> {
    for (let older = this.#unused.length; ; older--) {
      signal?.throwIfAborted();
      this.#checkOpen();
      this.#fill(1);
      const next = this.#unused.shift() as Promise<Sandbox>;
      this.#fill(this.#size);
      try {
        const sandbox = await abortable(next, signal);
        await sandbox.files.stat("/");
        this.#checkOpen();
        return sandbox;
      } catch (error) {
        next.then((sandbox) => sandbox.close()).catch(() => {}); // its failure is the one in hand
        if (older === 0 || !(error instanceof SandboxGoneError || error instanceof StartError)) throw error;
      }
    }
  }

  /** Ends all of its sandboxes, also those that were taken. */
  async close(): Promise<void> {
    this.#isClosed = true;
    await Promise.allSettled(this.#starting);
    await Promise.all([...this.#started].map((sandbox) => sandbox.close()));
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }
}
