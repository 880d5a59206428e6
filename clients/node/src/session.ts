/** The one long-lived `netpolicy session` through which a sandbox's commands run. */

import { type ChildProcessWithoutNullStreams, spawn, spawnSync } from "node:child_process";
import type { Socket } from "node:net";
import { createInterface } from "node:readline";
import { abortable, type Deferred, defer } from "./deferred.js";
import { joinLines, NotInstalledError, ProtocolError, SandboxError, SandboxGoneError, StartError } from "./errors.js";
import { type CommandFrame, type Description, decoder, encode, type Frame, PROTOCOL } from "./frames.js";
import { call, explainLaunch, PROGRAM, type Report, reporter } from "./netpolicy.js";
import type { ConnectOptions } from "./options.js";

const REMEMBERED_LINES = 20;

export interface Inbox {
  take(frame: CommandFrame, bytes: Buffer): void;
  fail(error: Error): void;
}

const tied = new Set<Session>();

/** These sandboxes would end anyway, but nobody would read their last lines. */
process.on("exit", () => {
  for (const { description, report } of tied) {
    const { status, stderr } = spawnSync(PROGRAM, ["kill", description.id], { encoding: "utf8" });
    if (status !== null) report(stderr);
  }
});

export class Session {
  description!: Description;
  /** Variables for every command. */
  env: Readonly<Record<string, string>> = {};
  readonly report: Report;
  readonly #child: ChildProcessWithoutNullStreams;
  readonly #inboxes = new Map<number, Inbox>();
  readonly #ready: Deferred<void> = defer();
  readonly #exited: Deferred<void> = defer();
  #lastLines: string[] = [];
  #failure: SandboxError | undefined;
  #isOver = false;
  #lastId = 0;
  #holds = 0;

  /** `isTied` says that the sandbox ends with the session. */
  static async open(words: readonly string[], isTied: boolean, options: ConnectOptions): Promise<Session> {
    options.signal?.throwIfAborted();
    const session = new Session(words, reporter(options.onMessage));
    try {
      await session.during(abortable(session.#ready.promise, options.signal));
    } catch (error) {
      await session.close(words.includes("--new"));
      throw error;
    }
    if (isTied) tied.add(session);
    return session;
  }

  private constructor(words: readonly string[], report: Report) {
    this.report = report;
    // In a process group of its own, so that a program that handles Ctrl-C still has its sandbox.
    this.#child = spawn(PROGRAM, ["session", ...words], { detached: true });
    this.#child.on("error", (error) => this.#abandon(explainLaunch(error)));
    this.#child.on("close", (status, signal) => this.#finish(signal ?? status));
    if (this.#child.pid === undefined) return;
    this.#child.stdin.on("error", () => {}); // "close" follows, and says why
    createInterface(this.#child.stderr).on("line", (line) => this.#hear(line));
    const decode = decoder((frame, bytes) => this.#take(frame, bytes));
    this.#child.stdout.on("data", (chunk: Buffer) => {
      try {
        decode(chunk);
      } catch (cause) {
        if (!(cause instanceof SyntaxError)) throw cause;
        this.#abandon(new ProtocolError(`${PROGRAM} sent something that is not a frame`, { cause }));
      }
    });
  }

  get isOver(): boolean {
    return this.#isOver;
  }

  #hear(messages: string): void {
    this.#lastLines = [...this.#lastLines, messages].slice(-REMEMBERED_LINES);
    this.report(messages);
  }

  #take(frame: Frame, bytes: Buffer): void {
    if (frame.type === "ready" && frame.protocol !== PROTOCOL) {
      const versions = `${PROGRAM} speaks protocol ${frame.protocol}, and this package ${PROTOCOL}`;
      this.#abandon(new ProtocolError(`${versions}: install both from the same release`));
    } else if (frame.type === "ready") {
      this.description = frame.sandbox;
      this.#ready.resolve();
    } else if (frame.type === "failed") {
      this.#abandon(new (this.description ? ProtocolError : StartError)(frame.message));
    } else if (frame.type === "closed") {
      this.#hear(frame.messages);
    } else {
      const inbox = this.#inboxes.get(frame.id);
      if (frame.type === "ended") this.#inboxes.delete(frame.id);
      inbox?.take(frame, bytes);
    }
  }

  #abandon(failure: SandboxError): void {
    this.#failure ??= failure;
    this.#isOver = true;
    this.#child.stdin?.end();
  }

  #gone(): SandboxError {
    return this.#failure ?? new SandboxGoneError(joinLines("the sandbox has ended, or was closed", ...this.#lastLines));
  }

  #finish(ending: string | number | null): void {
    this.#isOver = true;
    tied.delete(this);
    const said = joinLines(...this.#lastLines) || `${PROGRAM} session ended with ${ending}`;
    this.#ready.reject(this.#failure ?? new StartError(said));
    for (const inbox of this.#inboxes.values()) inbox.fail(this.#gone());
    this.#inboxes.clear();
    this.#exited.resolve();
  }

  /** Node does not exit while there is a hold, and an idle session has none. */
  hold(change: 1 | -1): void {
    this.#holds += change;
    const { stdin, stdout, stderr } = this.#child;
    for (const handle of [this.#child, ...([stdin, stdout, stderr] as Socket[])]) {
      if (this.#holds > 0) handle?.ref();
      else handle?.unref();
    }
  }

  async during<Value>(work: Promise<Value>): Promise<Value> {
    this.hold(1);
    try {
      return await work;
    } finally {
      this.hold(-1);
    }
  }

  /** Starts a command, and returns the id of its frames. */
  start(request: object, inbox: Inbox): number {
    if (this.#isOver) throw this.#gone();
    const id = ++this.#lastId;
    this.send({ type: "run", id, ...request });
    this.#inboxes.set(id, inbox);
    return id;
  }

  send(frame: object, bytes?: Uint8Array): void {
    if (this.#isOver) return;
    this.#child.stdin.write(encode(frame));
    if (bytes) this.#child.stdin.write(bytes);
  }

  /** Asks by joining, which runs nothing inside. */
  async isRunning(): Promise<boolean> {
    try {
      await call(["session", this.description.id], this.report);
      return true;
    } catch (error) {
      if (error instanceof NotInstalledError || !(error instanceof SandboxError)) throw error;
      // Only what a sandbox left behind is news. That it is missing is in a frame.
      if (error.message.startsWith(`${PROGRAM}:`)) this.report(error.message);
      return false;
    }
  }

  async close(endsSandbox: boolean): Promise<void> {
    if (endsSandbox) this.send({ type: "kill" });
    this.#isOver = true;
    this.#child.stdin?.end();
    await this.during(this.#exited.promise);
  }
}
