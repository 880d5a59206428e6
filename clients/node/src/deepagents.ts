/** A sandbox as the backend of a deepagents agent. */

import { isUtf8 } from "node:buffer";
import {
  BaseSandbox,
  type ExecuteResponse,
  type FileDownloadResponse,
  type FileOperationError,
  type FileUploadResponse,
} from "deepagents";
import { codeOf } from "./files.js";
import { type BackendOptions, COMMAND_TIMEOUT_MS, withNotes } from "./model.js";
import type { Sandbox } from "./sandbox.js";

const FILE_ERRORS: Record<string, FileOperationError> = {
  ENOENT: "file_not_found",
  EACCES: "permission_denied",
  EPERM: "permission_denied",
  EROFS: "permission_denied",
  EISDIR: "is_directory",
  ENOTDIR: "invalid_path",
  EEXIST: "invalid_path",
  ELOOP: "invalid_path",
  ENAMETOOLONG: "invalid_path",
  EINVAL: "invalid_path",
};

const BYTE_ORDER_MARK = Buffer.from("\ufeff");

/** Past 80,000 characters deepagents moves a result to /large_tool_results, which may not be writable. */
const KEPT_AT_EACH_END = 30_000;

function withoutMiddle(output: string): string {
  const dropped = output.length - 2 * KEPT_AT_EACH_END;
  if (dropped <= 0) return output;
  const note = `[${dropped} characters were dropped here. To see them, send the output to a file and read that in parts.]`;
  const text = `${output.slice(0, KEPT_AT_EACH_END)}\n${note}\n${output.slice(-KEPT_AT_EACH_END)}`;
  return Buffer.from(text).toString(); // a cut may have left half of a character
}

/** deepagents has no word for other failures, such as a full disk, but shows the model whatever it is given. */
function toFileError(error: unknown, path: string): FileOperationError {
  if (path.includes("\0")) return "invalid_path";
  const code = codeOf(error);
  if (code === undefined) throw error;
  return FILE_ERRORS[code] ?? ((error as Error).message as FileOperationError);
}

class UncutBackend extends BaseSandbox {
  readonly id: string;
  readonly #timeout: number;

  constructor(
    readonly sandbox: Sandbox,
    { commandTimeout = COMMAND_TIMEOUT_MS }: BackendOptions = {},
  ) {
    super();
    this.id = sandbox.id;
    this.#timeout = commandTimeout;
  }

  async execute(command: string): Promise<ExecuteResponse> {
    const result = await this.sandbox.run(command, { timeout: this.#timeout });
    const output = withNotes(this.shorten(result.output), result);
    return { output, exitCode: result.exitCode, truncated: result.truncated };
  }

  protected shorten(output: string): string {
    return output;
  }

  async uploadFiles(files: [string, Uint8Array][]): Promise<FileUploadResponse[]> {
    const responses: FileUploadResponse[] = [];
    for (const [path, content] of files) {
      try {
        await this.sandbox.files.write(path, content);
        responses.push({ path, error: null });
      } catch (error) {
        responses.push({ path, error: toFileError(error, path) });
      }
    }
    return responses;
  }

  async downloadFiles(paths: string[]): Promise<FileDownloadResponse[]> {
    const responses: FileDownloadResponse[] = [];
    for (const path of paths) {
      try {
        responses.push({ path, content: await this.sandbox.files.read(path), error: null });
      } catch (error) {
        responses.push({ path, content: null, error: toFileError(error, path) });
      }
    }
    return responses;
  }
}

/** The sandbox stays its caller's to close. */
export class CredproxyBackend extends UncutBackend {
  /** For the file tools, which parse what `execute` returns. */
  readonly #uncut: UncutBackend;

  constructor(sandbox: Sandbox, options?: BackendOptions) {
    super(sandbox, options);
    this.#uncut = new UncutBackend(sandbox, options);
  }

  protected override shorten(output: string): string {
    return withoutMiddle(output);
  }

  /** deepagents would write back U+FFFD for each byte that is not UTF-8, and drops a byte order mark. */
  override async edit(...args: Parameters<BaseSandbox["edit"]>): ReturnType<BaseSandbox["edit"]> {
    const [path] = args;
    const { files } = this.sandbox;
    const before = (await this.downloadFiles([path]))[0]?.content ?? new Uint8Array();
    if (!isUtf8(before)) return { error: `Error: '${path}' is not UTF-8, so change it with a command instead.` };
    const result = await super.edit(...args);
    if (
      result.occurrences &&
      args[1] !== args[2] &&
      BYTE_ORDER_MARK.equals(before.subarray(0, BYTE_ORDER_MARK.length))
    ) {
      await files.write(path, Buffer.concat([BYTE_ORDER_MARK, await files.read(path)]));
    }
    return result;
  }

  override ls(...args: Parameters<BaseSandbox["ls"]>): ReturnType<BaseSandbox["ls"]> {
    return this.#uncut.ls(...args);
  }

  override read(...args: Parameters<BaseSandbox["read"]>): ReturnType<BaseSandbox["read"]> {
    return this.#uncut.read(...args);
  }

  override grep(...args: Parameters<BaseSandbox["grep"]>): ReturnType<BaseSandbox["grep"]> {
    return this.#uncut.grep(...args);
  }

  override glob(...args: Parameters<BaseSandbox["glob"]>): ReturnType<BaseSandbox["glob"]> {
    return this.#uncut.glob(...args);
  }
}
