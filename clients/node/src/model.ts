/** What the backends for agent frameworks have in common. */

import { joinLines } from "./errors.js";
import type { Result } from "./process.js";

export interface BackendOptions {
  /** How long each of the model's commands may run, in milliseconds. It is 5 minutes by default. */
  commandTimeout?: number;
}

export const COMMAND_TIMEOUT_MS = 300_000;

/** What a model must know of a command, beyond what it printed. */
function notesOn(result: Result): string {
  return joinLines(
    result.failure,
    result.status === "timeout" ? "The command ran out of time and was ended. Start a long one with & and a log." : "",
    result.status === "resource_exceeded" ? "The command went past a limit of the sandbox and was ended." : "",
    result.truncated ? "The output was too long, and part of it was dropped." : "",
    result.advice,
  );
}

export function withNotes(output: string, result: Result): string {
  const notes = notesOn(result);
  return notes ? joinLines(output, notes) : output;
}
