import type { Result } from "./process.js";

export class SandboxError extends Error {
  override name: string = this.constructor.name;
}

/** netpolicy is not on the PATH. */
export class NotInstalledError extends SandboxError {}

/** netpolicy and this package do not understand each other. */
export class ProtocolError extends SandboxError {}

/** The sandbox could not be started or joined. */
export class StartError extends SandboxError {}

/** The sandbox has ended, or was closed. If that cut a command short, `result` has its output so far. */
export class SandboxGoneError extends SandboxError {
  constructor(
    message: string,
    readonly result?: Result | undefined,
  ) {
    super(message);
  }
}

const SHOWN_CHARACTERS = 2000;

/** A command that had to succeed did not. */
export class CommandError extends SandboxError {
  constructor(readonly result: Result) {
    const heading = `the command ended with ${result.exitCode} (${result.status})`;
    super(joinLines(heading, result.failure, result.stderr.slice(-SHOWN_CHARACTERS), result.messages));
  }
}

export function joinLines(...parts: (string | null)[]): string {
  return parts.flatMap((part) => part?.trimEnd() || []).join("\n");
}
