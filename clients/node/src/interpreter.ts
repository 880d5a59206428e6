/** Python that keeps its variables between calls. */

import { readFileSync } from "node:fs";
import { abortable } from "./deferred.js";
import { CommandError, SandboxError } from "./errors.js";
import { Exchange, type Reply } from "./exchange.js";
import type { Refusals } from "./frames.js";
import { milliseconds, refuseOthers } from "./options.js";
import { heeding, type Listeners, Output, type Stream } from "./output.js";
import { type Plumbing, Process } from "./process.js";
import type { Session } from "./session.js";

export interface EvaluateOptions extends Listeners {
  /** In milliseconds. It raises KeyboardInterrupt in the code. */
  timeout?: number;
  /** Does the same, and then rejects with the signal's reason. */
  signal?: AbortSignal;
}

export interface Evaluation extends Reply, Refusals {
  stdout: string;
  stderr: string;
  truncated: boolean;
}

/** How long code may ignore KeyboardInterrupt before its interpreter is ended. */
const GRACE_MS = 2000;
const CANNOT_RUN = [126, 127];
const LONGEST_TIMER_MS = 2 ** 31 - 1;

function died(message: string): Reply {
  return { status: "died", value: null, error: { name: "InterpreterDied", message, traceback: "" } };
}

export class Interpreter implements AsyncDisposable {
  readonly #session: Session;
  readonly #python: string;
  #process: Process | undefined;
  #exchange: Exchange | undefined;
  /** What the code's threads and children print between calls. It goes to the next one. */
  #stray = new Output({});
  #turn: Promise<unknown> = Promise.resolve();
  /** Of an aborted call, whose caller got no result. */
  #untoldDeath: (Reply & Refusals) | undefined;
  #hasAnswered = false;
  #isClosed = false;

  constructor(session: Session, python: string) {
    this.#session = session;
    this.#python = python;
  }

  /** Calls run one after another. After the status "died", the next one starts with no variables. */
  run(code: string, options: EvaluateOptions = {}): Promise<Evaluation> {
    const earlier = this.#turn;
    const evaluation = abortable(earlier, options.signal).then(() => this.#evaluate(code, options));
    this.#turn = Promise.allSettled([earlier, evaluation]).then(() => {});
    return evaluation;
  }

  #start(): Process {
    const source = readFileSync(new URL("interpreter.py", import.meta.url), "utf8");
    const plumbing: Plumbing = {
      hasInput: true,
      onBytes: (stream, bytes) => this.#stray.write(stream, this.#exchange?.take(stream, bytes) ?? bytes),
      onEnd: () => this.#exchange?.reply.resolve(undefined),
    };
    const process = new Process(this.#session, [this.#python, "-u", "-c", source], {}, plumbing);
    process.unref();
    return process;
  }

  async #evaluate(code: string, { timeout, signal, onStdout, onStderr, ...others }: EvaluateOptions) {
    refuseOthers(others);
    if (typeof code !== "string") throw new TypeError("the code must be a string");
    if (this.#isClosed) throw new SandboxError("the interpreter is closed");
    const timeoutMs = timeout === undefined ? undefined : milliseconds(timeout);
    const stop = new AbortController();
    const output = new Output(heeding({ onStdout, onStderr }, (error) => stop.abort(error)));
    const abort = () => stop.abort(signal?.reason);
    const print = (stream: Stream, bytes: Buffer) => {
      try {
        output.write(stream, bytes);
      } catch (error) {
        stop.abort(error);
      }
    };
    signal?.addEventListener("abort", abort);
    for (const stream of ["stdout", "stderr"] as const) print(stream, this.#stray.bytes(stream));
    output.truncated ||= this.#stray.truncated;
    this.#stray = new Output({});
    try {
      stop.signal.throwIfAborted();
      const death = this.#untoldDeath;
      this.#untoldDeath = undefined;
      const reply = death ?? (await this.#session.during(this.#ask(code, timeoutMs, new Exchange(print), stop.signal)));
      if (stop.signal.aborted && reply.status === "died" && this.#hasAnswered) this.#untoldDeath = reply;
      stop.signal.throwIfAborted();
      output.end();
      const [stdout, stderr] = [output.bytes("stdout").toString(), output.bytes("stderr").toString()];
      return { ...reply, stdout, stderr, truncated: output.truncated };
    } finally {
      signal?.removeEventListener("abort", abort);
    }
  }

  async #ask(code: string, timeoutMs: number | undefined, exchange: Exchange, stop: AbortSignal) {
    this.#process ??= this.#start();
    const process = this.#process;
    const marker = exchange.marker.toString();
    const timers: NodeJS.Timeout[] = [];
    let isOverdue = false;
    const endAfter = (delay: number) => {
      const end = () => {
        isOverdue = true;
        exchange.reply.resolve(undefined);
      };
      timers.push(setTimeout(end, Math.min(delay + GRACE_MS, LONGEST_TIMER_MS)));
    };
    stop.onabort = () => {
      void process.write(`\n${JSON.stringify({ marker })}\n`).then(() => process.signal("SIGURG"));
      endAfter(0);
    };
    if (timeoutMs !== undefined) endAfter(timeoutMs);
    this.#exchange = exchange;
    if (process.hasEnded) exchange.reply.resolve(undefined);
    void process.write(`${JSON.stringify({ code, marker, timeout_ms: timeoutMs })}\n`);
    try {
      const reply = await exchange.reply.promise;
      this.#hasAnswered ||= reply !== undefined;
      if (reply) return { ...reply, ...(await process.takeRefusals()) };
      this.#process = undefined;
      const result = await process.kill();
      if (result.failure !== null) throw new CommandError(result);
      if (!this.#hasAnswered && CANNOT_RUN.includes(result.exitCode)) {
        throw new SandboxError(`the sandbox cannot run ${this.#python}: use an image that has it, or name another`);
      }
      const cause = isOverdue ? "did not stop when it was interrupted" : `ended with ${result.exitCode}`;
      const { denied, advice } = result;
      return { ...died(`the interpreter ${cause}, and its variables are lost`), denied, advice };
    } finally {
      this.#exchange = undefined;
      stop.onabort = null;
      for (const timer of timers) clearTimeout(timer);
    }
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    await this.#process?.[Symbol.asyncDispose]();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }
}
