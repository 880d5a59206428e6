/** What a command prints. */

import { StringDecoder } from "node:string_decoder";

export type Stream = "stdout" | "stderr";

export interface Piece {
  stream: Stream;
  text: string;
}

/** Each gets text as it comes, in pieces that never split a character. */
export interface Listeners {
  onStdout?: (text: string) => void;
  onStderr?: (text: string) => void;
}

/** Passes the rejections of listeners that are async to `fail`. Nothing waits for them. */
export function heeding({ onStdout, onStderr }: Listeners, fail: (error: unknown) => void): Listeners {
  const heed = (listener?: (text: string) => unknown) =>
    listener && ((text: string) => void Promise.resolve(listener(text)).catch(fail));
  return { onStdout: heed(onStdout), onStderr: heed(onStderr) };
}

/** The sandbox decides how much is printed, and must not decide how much memory this process takes. */
export const MOST_KEPT_BYTES: number = 64 << 20;

class Decoder {
  readonly #streams = { stdout: new StringDecoder(), stderr: new StringDecoder() };

  constructor(private readonly take: (piece: Piece) => void) {}

  write(stream: Stream, bytes: Buffer): void {
    const text = this.#streams[stream].write(bytes);
    if (text) this.take({ stream, text });
  }

  end(): void {
    for (const stream of ["stdout", "stderr"] as const) {
      const text = this.#streams[stream].end();
      if (text) this.take({ stream, text });
    }
  }
}

export class Output {
  truncated = false;
  readonly #kept: [Stream, Buffer][] = [];
  readonly #room: Record<Stream, number>;
  readonly #decoders = new Set<Decoder>();
  #hasEnded = false;

  constructor({ onStdout, onStderr }: Listeners, most: number = MOST_KEPT_BYTES) {
    this.#room = { stdout: most, stderr: most };
    if (onStdout || onStderr) this.follow(({ stream, text }) => (stream === "stdout" ? onStdout : onStderr)?.(text));
  }

  write(stream: Stream, bytes: Buffer): void {
    const kept = bytes.subarray(0, this.#room[stream]);
    this.#room[stream] -= kept.length;
    this.truncated ||= kept.length < bytes.length;
    if (kept.length > 0) this.#kept.push([stream, kept]);
    for (const decoder of this.#decoders) decoder.write(stream, bytes);
  }

  end(): void {
    this.#hasEnded = true;
    for (const decoder of this.#decoders) decoder.end();
  }

  /** Passes on what was kept and then what comes, until the returned function is called. */
  follow(take: (piece: Piece) => void): () => void {
    const decoder = new Decoder(take);
    for (const [stream, bytes] of this.#kept) decoder.write(stream, bytes);
    if (this.#hasEnded) decoder.end();
    this.#decoders.add(decoder);
    return () => this.#decoders.delete(decoder);
  }

  bytes(wanted: Stream): Buffer {
    return Buffer.concat(this.#kept.filter(([stream]) => stream === wanted).map(([, bytes]) => bytes));
  }

  /** Both streams, in the order in which they came. */
  text(): string {
    const texts: string[] = [];
    this.follow(({ text }) => texts.push(text))();
    return texts.join("");
  }
}
