/** One command in a sandbox. */

import { constants } from "node:os";
import { type Deferred, defer } from "./deferred.js";
import { joinLines, SandboxError, SandboxGoneError } from "./errors.js";
import { type CommandFrame, type Ended, MOST_INPUT_BYTES, type Refusals } from "./frames.js";
import { assignments, milliseconds, refuseOthers } from "./options.js";
import { heeding, type Listeners, MOST_KEPT_BYTES, Output, type Piece, type Stream } from "./output.js";
import type { Session } from "./session.js";

/** A string is run by `sh -c`, and a list as it is. */
export type Command = string | readonly string[];

export interface SpawnOptions extends Listeners {
  cwd?: string;
  env?: Readonly<Record<string, string>>;
  /** In milliseconds. It ends the command and all that it started. */
  timeout?: number;
  /** Ends the command in the same way, and then rejects with the signal's reason. */
  signal?: AbortSignal;
}

export interface Refusal {
  request: string;
  reason: string;
  allow: string | null;
}

export interface Result {
  readonly status: "success" | "error" | "timeout" | "resource_exceeded";
  readonly exitCode: number;
  readonly stdout: string;
  readonly stderr: string;
  /** Both streams, in the order in which they came. */
  readonly output: string;
  readonly stdoutBytes: Buffer;
  readonly stderrBytes: Buffer;
  readonly truncated: boolean;
  readonly durationMs: number;
  readonly cpuMs: number;
  readonly memoryPeakBytes: number;
  readonly denied: readonly Refusal[];
  /** Sentences on the refusals that a model can act on. */
  readonly advice: string;
  /** netpolicy's lines about this command. */
  readonly messages: string;
  /** Why the sandbox did not run it to its end. A missing program or folder has only an exit code. */
  readonly failure: string | null;
}

/** How the package's own commands differ from its user's. */
export interface Plumbing {
  hasInput: boolean;
  /** Lifts the sandbox's limit on output, and keeps this many bytes. The command is ended if it prints more. */
  mostBytes?: number;
  /** Lifts the limit too, and takes the output in place of keeping it. */
  onBytes?: (stream: Stream, bytes: Buffer) => void;
  onEnd?: () => void;
}

const KILLED = 137;

function checkText(text: unknown): string {
  if (typeof text === "string" && !text.includes("\0")) return text;
  throw new TypeError("a command's words, paths and variables must be strings without a null byte");
}

function toWords(command: Command): string[] {
  const words = typeof command === "string" ? ["sh", "-c", "--", command] : command;
  if (!Array.isArray(words) || words.length === 0) throw new TypeError("a command must be a string or a list of words");
  return words.map(checkText);
}

function toResult(ended: Ended, output: Output): Result {
  const stdoutBytes = output.bytes("stdout");
  const stderrBytes = output.bytes("stderr");
  return {
    status: ended.status,
    exitCode: ended.exit_code,
    get stdout() {
      return stdoutBytes.toString();
    },
    get stderr() {
      return stderrBytes.toString();
    },
    get output() {
      return output.text();
    },
    stdoutBytes,
    stderrBytes,
    truncated: ended.truncated || output.truncated,
    durationMs: ended.duration_ms,
    cpuMs: ended.cpu_ms,
    memoryPeakBytes: ended.memory_peak_bytes,
    denied: ended.denied,
    advice: ended.advice,
    messages: ended.messages,
    failure: ended.failure,
  };
}

export class Process implements AsyncDisposable {
  readonly #session: Session;
  readonly #plumbing: Plumbing;
  readonly #id: number;
  readonly #output: Output;
  readonly #result: Deferred<Result> = defer();
  readonly #signal: AbortSignal | undefined;
  readonly #onAbort = (): void => this.#abort(this.#signal?.reason);
  #abortion: { reason: unknown } | undefined;
  #taken: Deferred<void> | undefined;
  #refusals: Deferred<Refusals> | undefined;
  #writing: Promise<void> = Promise.resolve();
  #takesInput: boolean;
  #serial = 0;
  #hasEnded = false;
  #isHeld = true;

  constructor(session: Session, command: Command, options: SpawnOptions, plumbing: Plumbing) {
    const { cwd, env = {}, timeout, signal, onStdout, onStderr, ...others } = options;
    refuseOthers(others);
    signal?.throwIfAborted();
    const request = {
      command: toWords(command),
      cwd: cwd === undefined ? undefined : checkText(cwd),
      env: assignments({ ...session.env, ...env }).map(checkText),
      timeout_ms: timeout === undefined ? undefined : milliseconds(timeout),
      input: plumbing.hasInput,
      raw: plumbing.mostBytes !== undefined || plumbing.onBytes !== undefined,
    };
    this.#session = session;
    this.#plumbing = plumbing;
    this.#takesInput = plumbing.hasInput;
    this.#signal = signal;
    this.#output = new Output(
      heeding({ onStdout, onStderr }, (error) => this.#abort(error)),
      plumbing.mostBytes,
    );
    this.#id = session.start(request, {
      take: (frame, bytes) => this.#take(frame, bytes),
      fail: (error) => this.#end(() => Promise.reject(error)),
    });
    session.hold(1);
    signal?.addEventListener("abort", this.#onAbort);
  }

  get hasEnded(): boolean {
    return this.#hasEnded;
  }

  #take(frame: CommandFrame, bytes: Buffer): void {
    if (frame.type === "ended") {
      this.#serial = frame.serial;
      this.#end(() => this.#conclude(frame));
    } else if (frame.type === "refusals") {
      this.#session.report(frame.advice);
      this.#refusals?.resolve(frame);
    } else if (frame.type === "taken") {
      this.#taken?.resolve();
    } else if (this.#plumbing.onBytes) {
      this.#plumbing.onBytes(frame.type, bytes);
    } else if (!this.#abortion) {
      this.#guard(() => this.#output.write(frame.type, bytes));
      if (this.#output.truncated && this.#plumbing.mostBytes !== undefined) this.#send("cancel");
    }
  }

  /** A listener that throws ends its own command, and no other. */
  #guard(tellListeners: () => void): void {
    try {
      tellListeners();
    } catch (error) {
      this.#abort(error);
    }
  }

  #abort(reason: unknown): void {
    this.#abortion ??= { reason };
    this.#send("cancel");
  }

  #end(conclude: () => Promise<Result>): void {
    this.#hasEnded = true;
    this.#guard(() => this.#output.end());
    this.#signal?.removeEventListener("abort", this.#onAbort);
    this.#taken?.resolve();
    this.unref();
    this.#result.resolve(conclude());
    this.#plumbing.onEnd?.();
  }

  async #conclude(ended: Ended): Promise<Result> {
    this.#session.report(joinLines(ended.messages, ended.advice));
    if (this.#abortion) throw this.#abortion.reason;
    const result = toResult(ended, this.#output);
    if (ended.failure !== null && (ended.exit_code === KILLED || !(await this.#session.isRunning()))) {
      throw new SandboxGoneError(ended.messages.trimEnd(), result);
    }
    return result;
  }

  #send(type: string, fields?: object, bytes?: Uint8Array): void {
    if (!this.#hasEnded) this.#session.send({ type, id: this.#id, ...fields }, bytes);
  }

  /** Resolves once the data is in the command's pipe, or the command has ended. */
  async write(data: string | Uint8Array): Promise<void> {
    if (!this.#takesInput) throw new SandboxError("the command's input has been ended");
    const bytes = toBytes(data);
    this.#writing = this.#writing.then(async () => {
      for (let start = 0; start < bytes.length && !this.#hasEnded; start += MOST_INPUT_BYTES) {
        const piece = bytes.subarray(start, start + MOST_INPUT_BYTES);
        this.#taken = defer();
        this.#send("input", { size: piece.length }, piece);
        await this.#taken.promise;
      }
    });
    await this.#session.during(this.#writing);
  }

  /** Takes effect after all earlier writes. */
  endInput(): void {
    if (this.#takesInput) void this.#writing.then(() => this.#send("end_input"));
    this.#takesInput = false;
  }

  signal(name: NodeJS.Signals): void {
    if (!Object.hasOwn(constants.signals, name)) throw new TypeError(`there is no signal '${name}'`);
    this.#send("signal", { signal: constants.signals[name] });
  }

  /** What the command has been refused since the last call. Its result does not repeat these. */
  async takeRefusals(): Promise<Refusals> {
    this.#refusals = defer();
    this.#send("refusals");
    const { denied, advice } = await this.#session.during(Promise.race([this.#refusals.promise, this.#result.promise]));
    return { denied, advice };
  }

  /** Ends the command and all that it started, also if the command itself has already ended. */
  async kill(): Promise<Result> {
    this.#send("cancel");
    try {
      return await this.wait();
    } finally {
      // If this fails, the sandbox is gone or full.
      if (this.#serial) await complete(this.#session, ["netpolicy:end", String(this.#serial)], {}).catch(() => {});
    }
  }

  wait(): Promise<Result> {
    return this.#session.during(this.#result.promise);
  }

  /** Yields the output from its start until the command ends. Leaving the loop does not end the command. */
  async *stream(): AsyncGenerator<Piece, void> {
    let unread: Piece[] = [];
    let unreadLength = 0;
    let news = defer();
    const wake = () => news.resolve();
    const stop = this.#output.follow((piece) => {
      unread.push(piece);
      unreadLength += piece.text.length;
      wake();
      if (unreadLength > 4 * MOST_KEPT_BYTES) throw new SandboxError("the output came faster than it was read");
    });
    this.#result.promise.then(wake, wake);
    try {
      while (unread.length > 0 || !this.#hasEnded) {
        if (unread.length === 0) await this.#session.during(news.promise);
        const pieces = unread;
        [unread, unreadLength, news] = [[], 0, defer()];
        yield* pieces;
      }
      await this.wait();
    } finally {
      stop();
    }
  }

  /** Lets Node exit while the command runs, unless something waits for it. */
  unref(): void {
    if (this.#isHeld) this.#session.hold(-1);
    this.#isHeld = false;
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await this.kill().catch(() => {}); // however it ended, it is over
  }
}

export function toBytes(data: string | Uint8Array): Uint8Array {
  if (typeof data === "string") return Buffer.from(data);
  if (data instanceof Uint8Array) return data;
  throw new TypeError("data must be a string or a Uint8Array");
}

/** Runs a command to its end. */
export async function complete(
  session: Session,
  command: Command,
  { input, ...options }: SpawnOptions & { input?: string | Uint8Array },
  mostBytes?: number,
): Promise<Result> {
  const bytes = input === undefined ? undefined : toBytes(input);
  const process = new Process(session, command, options, { hasInput: bytes !== undefined, mostBytes });
  if (bytes) void process.write(bytes);
  process.endInput();
  return process.wait();
}
