/** A sandbox's files, through the commands that are built into its init. */

import { constants } from "node:os";
import { isAbsolute } from "node:path";
import { CommandError } from "./errors.js";
import { call } from "./netpolicy.js";
import { refuseOthers } from "./options.js";
import { MOST_KEPT_BYTES } from "./output.js";
import { complete, toBytes } from "./process.js";
import type { Session } from "./session.js";

export interface FileInfo {
  name: string;
  type: "file" | "folder" | "link" | "other";
  size: number;
  mode: number;
  /** In seconds since 1970. */
  modified: number;
}

export interface DownloadOptions {
  /** In bytes, or a string such as "2G" or "unlimited". */
  maxSize?: number | string;
}

const FIRST_STATUS_PAST_ERRNO = 120;
const MOST_READ_BYTES = 256 << 20;

function systemError(errno: number, message: string, syscall: string, path: string): NodeJS.ErrnoException {
  const code = Object.entries(constants.errno).find(([, number]) => number === errno)?.[0] ?? "UNKNOWN";
  return Object.assign(new Error(`${code}: ${message}`), { code, errno: -errno, syscall, path });
}

export function codeOf(error: unknown): string | undefined {
  return (error as NodeJS.ErrnoException | undefined)?.code;
}

/** An absolute path cannot be taken for a flag, or for a sandbox's name and a colon. */
function outside(path: string): string {
  if (path === "") throw new TypeError("the path on the host is empty");
  return isAbsolute(path) ? path : `${process.cwd()}/${path}`;
}

export class Files {
  readonly #session: Session;

  constructor(session: Session) {
    this.#session = session;
  }

  async #call(
    operation: string,
    [path, ...words]: [string, ...string[]],
    { input, most = MOST_KEPT_BYTES }: { input?: string | Uint8Array; most?: number } = {},
  ): Promise<Buffer> {
    const result = await complete(this.#session, [`netpolicy:${operation}`, path, ...words], { input }, most);
    if (result.exitCode > 0 && result.exitCode < FIRST_STATUS_PAST_ERRNO) {
      throw systemError(result.exitCode, result.stderr.trim(), operation, path);
    }
    if (result.truncated) throw systemError(constants.errno.EFBIG, `${path} has over ${most} bytes`, operation, path);
    if (result.status !== "success") throw new CommandError(result);
    return result.stdoutBytes;
  }

  /** Fails with EFBIG past `maxBytes`, which is 256 MiB by default. `download` is for larger files. */
  async read(path: string, { maxBytes = MOST_READ_BYTES, ...others }: { maxBytes?: number } = {}): Promise<Buffer> {
    refuseOthers(others);
    if (!(maxBytes >= 0)) throw new RangeError(`maxBytes cannot be ${maxBytes}`);
    return this.#call("read", [path], { most: maxBytes });
  }

  async readText(path: string): Promise<string> {
    return (await this.read(path)).toString();
  }

  /** Makes the folders above it. */
  async write(path: string, data: string | Uint8Array, { mode, ...others }: { mode?: number } = {}): Promise<void> {
    refuseOthers(others);
    const input = toBytes(data);
    // With the size, the old content stays if this process dies halfway.
    await this.#call("write", [path, mode?.toString(8) ?? "", String(input.length)], { input });
  }

  async list(path = "."): Promise<FileInfo[]> {
    return JSON.parse((await this.#call("list", [path])).toString());
  }

  async stat(path: string): Promise<FileInfo> {
    return JSON.parse((await this.#call("stat", [path])).toString());
  }

  async exists(path: string): Promise<boolean> {
    try {
      await this.stat(path);
      return true;
    } catch (error) {
      if (codeOf(error) === "ENOENT" || codeOf(error) === "ENOTDIR") return false;
      throw error;
    }
  }

  async mkdir(path: string): Promise<void> {
    await this.#call("mkdir", [path]);
  }

  /** Removes a file, or a folder with all in it. */
  async remove(path: string): Promise<void> {
    await this.#call("remove", [path]);
  }

  /** Copies a file or folder of the host in, as `netpolicy cp` does. */
  async upload(source: string, target = ""): Promise<void> {
    await call(["cp", outside(source), this.#inside(target)], this.#session.report);
  }

  /** `maxSize` replaces the limit that `netpolicy cp` has on what may come out. */
  async download(source: string, target: string, { maxSize, ...others }: DownloadOptions = {}): Promise<void> {
    refuseOthers(others);
    const limit = maxSize === undefined ? [] : [`--max-size=${maxSize}`];
    await call(["cp", ...limit, this.#inside(source), outside(target)], this.#session.report);
  }

  #inside(path: string): string {
    return `${this.#session.description.id}:${path}`;
  }
}
