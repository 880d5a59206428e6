/** One call to the interpreter. The docstring of interpreter.py, which runs inside, says what is sent. */

import { randomUUID } from "node:crypto";
import { type Deferred, defer } from "./deferred.js";
import { MOST_KEPT_BYTES, type Stream } from "./output.js";

export interface Reply {
  status: "success" | "error" | "timeout" | "interrupted" | "died";
  /** The repr of a last expression. */
  value: string | null;
  error: { name: string; message: string; traceback: string } | null;
}

/** The code can write anything in the reply's place. */
function parseReply(line: string): Reply | undefined {
  try {
    const { status, value, error } = JSON.parse(line);
    const texts = [value ?? "", ...(error === null ? [] : [error.name, error.message, error.traceback])];
    const isKnown = ["success", "error", "timeout", "interrupted"].includes(status);
    return isKnown && texts.every((text) => typeof text === "string") ? { status, value, error } : undefined;
  } catch {
    return undefined;
  }
}

/** Parts one call's output from its reply. */
export class Exchange {
  readonly marker: Buffer = Buffer.from(`\0${randomUUID()}`);
  /** Resolves with nothing if the reply is unreadable. */
  readonly reply: Deferred<Reply | undefined> = defer();
  readonly #held: Record<Stream, Buffer> = { stdout: Buffer.alloc(0), stderr: Buffer.alloc(0) };
  readonly #isPastMarker = { stdout: false, stderr: false };
  readonly #line: Buffer[] = [];
  #lineBytes = 0;
  #isLineWhole = false;

  constructor(private readonly print: (stream: Stream, bytes: Buffer) => void) {}

  /** Returns what came after this call's part of the stream. */
  take(stream: Stream, bytes: Buffer): Buffer {
    let rest = this.#isPastMarker[stream] ? bytes : this.#takeOutput(stream, bytes);
    if (stream === "stdout" && !this.#isLineWhole) {
      const end = rest.indexOf("\n");
      const part = end < 0 ? rest : rest.subarray(0, end + 1);
      this.#lineBytes += part.length;
      if (this.#lineBytes > MOST_KEPT_BYTES) this.reply.resolve(undefined);
      else if (part.length > 0) this.#line.push(part);
      this.#isLineWhole = end >= 0;
      rest = rest.subarray(part.length);
    }
    if (this.#isLineWhole && this.#isPastMarker.stderr && this.#line.length > 0) {
      this.reply.resolve(parseReply(Buffer.concat(this.#line.splice(0)).toString()));
    }
    return rest;
  }

  #takeOutput(stream: Stream, bytes: Buffer): Buffer {
    const all = Buffer.concat([this.#held[stream], bytes]);
    const found = all.indexOf(this.marker);
    // Only the marker's first byte is a NUL, so only the last NUL can be the start of one that is not whole yet.
    const last = all.lastIndexOf(0);
    const mayBegin = last >= 0 && all.subarray(last).equals(this.marker.subarray(0, all.length - last));
    const end = found >= 0 ? found : mayBegin ? last : all.length;
    this.print(stream, all.subarray(0, end));
    this.#isPastMarker[stream] = found >= 0;
    this.#held[stream] = all.subarray(found >= 0 ? all.length : end);
    return all.subarray(found >= 0 ? found + this.marker.length : all.length);
  }
}
