/** The frames of `netpolicy session`: a line of JSON, and then as many bytes as its "size" says. */

import type { Refusal, Result } from "./process.js";

export const PROTOCOL = 1;
export const MOST_INPUT_BYTES: number = 1 << 20;
const MOST_LINE_BYTES = 8 << 20;

export interface Description {
  id: string;
  name: string | null;
  runtime: string;
  control: string | null;
  working_directory: string;
  ports: Record<string, number>;
  mounts: string[];
}

export interface Ended {
  type: "ended";
  id: number;
  status: Result["status"];
  exit_code: number;
  truncated: boolean;
  duration_ms: number;
  cpu_ms: number;
  memory_peak_bytes: number;
  denied: Refusal[];
  messages: string;
  failure: string | null;
  advice: string;
  serial: number;
}

export type Refusals = Pick<Result, "denied" | "advice">;

export type CommandFrame =
  | Ended
  | ({ type: "refusals"; id: number } & Refusals)
  | { type: "taken"; id: number }
  | { type: "stdout" | "stderr"; id: number };

export type Frame =
  | CommandFrame
  | { type: "ready"; protocol: number; sandbox: Description }
  | { type: "failed"; message: string }
  | { type: "closed"; messages: string };

export function encode(frame: object): string {
  const line = JSON.stringify(frame);
  if (Buffer.byteLength(line) > MOST_LINE_BYTES) {
    throw new RangeError("the command and its variables are longer than 8 MiB: pass the data as input");
  }
  return `${line}\n`;
}

/** Returns a function that is fed the stream. A frame's bytes are passed on as they come, perhaps in several calls. */
export function decoder(take: (frame: Frame, bytes: Buffer) => void): (chunk: Buffer) => void {
  let line: Buffer[] = [];
  let frame: Frame & { size?: number };
  let awaited = 0;
  return (chunk) => {
    for (let rest = chunk; rest.length > 0; ) {
      if (awaited > 0) {
        const bytes = rest.subarray(0, awaited);
        rest = rest.subarray(bytes.length);
        awaited -= bytes.length;
        take(frame, bytes);
        continue;
      }
      const end = rest.indexOf("\n");
      line.push(end < 0 ? rest : rest.subarray(0, end));
      if (end < 0) return;
      rest = rest.subarray(end + 1);
      frame = JSON.parse(Buffer.concat(line).toString());
      line = [];
      awaited = frame.size ?? 0;
      if (awaited === 0) take(frame, Buffer.alloc(0));
    }
  };
}
