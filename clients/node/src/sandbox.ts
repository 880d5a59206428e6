import { CommandError, SandboxError, StartError } from "./errors.js";
import { Files } from "./files.js";
import { Interpreter } from "./interpreter.js";
import { call } from "./netpolicy.js";
import { type ConnectOptions, flags, type SandboxOptions } from "./options.js";
import { type Command, complete, Process, type Result, type SpawnOptions } from "./process.js";
import { Session } from "./session.js";

export interface RunOptions extends SpawnOptions {
  input?: string | Uint8Array;
  /** Rejects with a CommandError unless the command succeeds. */
  check?: boolean;
}

/** What a sandbox's calls to models have used. */
export interface Usage {
  calls: number;
  /** The input and the output together. */
  tokens: number;
  /** All of the input, with what was read from a cache or written to one. */
  inputTokens: number;
  cachedTokens: number;
  cacheWriteTokens: number;
  outputTokens: number;
  usd: number;
  uncountedCalls: number;
  cappedCalls: number;
  unpricedCalls: number;
}

function toCamelCase(name: string): string {
  return name.replace(/_(.)/g, (_, letter: string) => letter.toUpperCase());
}

/** For the rest of this package. */
export let sessionOf: (sandbox: Sandbox) => Session;

export class Sandbox implements AsyncDisposable {
  readonly id: string;
  readonly name: string | null;
  readonly runtime: string;
  readonly workingDirectory: string;
  /** The host's port for each published one. */
  readonly ports: Readonly<Record<number, number>>;
  readonly files: Files;
  readonly #session: Session;
  readonly #config: string[];

  static {
    sessionOf = (sandbox) => sandbox.#session;
  }

  /** Starts a sandbox, which ends at `close()` or with this process unless `keep` is set. */
  static async create({ onMessage, signal, ...options }: SandboxOptions = {}): Promise<Sandbox> {
    const session = await Session.open(["--new", ...flags(options)], !options.keep, { onMessage, signal });
    return new Sandbox(session, options.config);
  }

  /** Joins a running sandbox, which goes on after `close()`. */
  static async connect(idOrName: string, options: ConnectOptions = {}): Promise<Sandbox> {
    if (idOrName.startsWith("-")) throw new StartError(`'${idOrName}' is not an id or a name`);
    return new Sandbox(await Session.open([idOrName], false, options));
  }

  private constructor(session: Session, config?: string) {
    const { description } = session;
    this.id = description.id;
    this.name = description.name;
    this.runtime = description.runtime;
    this.workingDirectory = description.working_directory;
    this.ports = description.ports;
    this.files = new Files(session);
    this.#session = session;
    this.#config = flags({ config });
  }

  async run(command: Command, { check, ...options }: RunOptions = {}): Promise<Result> {
    const result = await complete(this.#session, command, options);
    if (check && result.status !== "success") throw new CommandError(result);
    return result;
  }

  /** Starts a command in the background, with its input open. */
  spawn(command: Command, options: SpawnOptions = {}): Process {
    return new Process(this.#session, command, options, { hasInput: true });
  }

  interpreter({ python = "python3" }: { python?: string } = {}): Interpreter {
    return new Interpreter(this.#session, python);
  }

  /** The host's port for one that is published. */
  port(inside: number): number {
    const port = this.ports[inside];
    if (port === undefined) throw new SandboxError(`port ${inside} is not published: name it in the option 'publish'`);
    return port;
  }

  url(inside: number): string {
    return `http://127.0.0.1:${this.port(inside)}`;
  }

  /** Saves the sandbox's files as an image, and returns its digest. */
  snapshot(image: string, { replace = false }: { replace?: boolean } = {}): Promise<string> {
    const words = ["snapshot", ...this.#config, ...(replace ? ["--replace"] : []), "--", this.id, image];
    return call(words, this.#session.report);
  }

  /** What its calls to models have used so far, or null if it has made none. */
  async usage(): Promise<Usage | null> {
    const proxy = this.#session.description.control ?? undefined;
    const words = ["status", "--json", `--sandbox=${this.id}`, ...flags({ proxy })];
    const [{ sandboxes }] = JSON.parse(await call(words, this.#session.report, "credproxy")).proxies;
    const { usage } = sandboxes.find(({ id }: { id: string }) => id === this.id);
    const members = Object.entries(usage ?? {}).map(([name, value]) => [toCamelCase(name), value]);
    return usage ? Object.fromEntries(members) : null;
  }

  isRunning(): Promise<boolean> {
    return this.#session.isRunning();
  }

  /** Ends the sandbox, also one that is kept or joined. */
  async kill(): Promise<void> {
    const wasOver = this.#session.isOver;
    await this.#session.close(true);
    if (wasOver && (await this.isRunning())) await call(["kill", this.id], this.#session.report);
  }

  close(): Promise<void> {
    return this.#session.close(false);
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }
}
