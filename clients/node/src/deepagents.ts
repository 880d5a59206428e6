/** A sandbox as the backend of a deepagents agent. */

import {
  BaseSandbox,
  type ExecuteResponse,
  type FileDownloadResponse,
  type FileOperationError,
  type FileUploadResponse,
} from "deepagents";
import { CommandError } from "./errors.js";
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
};

/** deepagents has no word for other failures, such as a full disk, so they are thrown. */
function toFileError(error: unknown, path: string): FileOperationError {
  const known =
    error instanceof CommandError && path.includes("\0") ? "invalid_path" : FILE_ERRORS[codeOf(error) ?? ""];
  if (!known) throw error;
  return known;
}

/** The sandbox stays its caller's to close. */
export class CredproxyBackend extends BaseSandbox {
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
    return { output: withNotes(result.output, result), exitCode: result.exitCode, truncated: result.truncated };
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
