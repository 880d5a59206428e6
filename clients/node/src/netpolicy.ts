/** Runs the short commands of netpolicy and credproxy. */

import { execFile } from "node:child_process";
import { NotInstalledError, SandboxError } from "./errors.js";

export const PROGRAM = "netpolicy";

/** Passes on any number of netpolicy's lines. */
export type Report = (messages: string) => void;

export function reporter(onMessage: (line: string) => void = (line) => process.stderr.write(`${line}\n`)): Report {
  return (messages) => {
    for (const line of messages.split("\n")) if (line) onMessage(line);
  };
}

export function explainLaunch(cause: Error & { code?: unknown }, program: string = PROGRAM): SandboxError {
  if (cause.code !== "ENOENT") return new SandboxError(`cannot run ${program}: ${cause.message}`, { cause });
  return new NotInstalledError(`${program} is not on the PATH: install credproxy's programs, which this package runs`);
}

export function call(words: readonly string[], report: Report, program: string = PROGRAM): Promise<string> {
  return new Promise((resolve, reject) => {
    execFile(program, words, { maxBuffer: Infinity }, (error, stdout, stderr) => {
      if (!error) {
        report(stderr);
        resolve(stdout.trim());
      } else if (typeof error.code === "string") {
        reject(explainLaunch(error, program));
      } else {
        reject(new SandboxError(stderr.trim() || `${program} ${words[0]} ended with ${error.signal ?? error.code}`));
      }
    }).stdin?.end();
  });
}
