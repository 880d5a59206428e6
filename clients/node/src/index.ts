export {
  CommandError,
  NotInstalledError,
  ProtocolError,
  SandboxError,
  SandboxGoneError,
  StartError,
} from "./errors.js";
export type { DownloadOptions, FileInfo, Files } from "./files.js";
export type { EvaluateOptions, Evaluation, Interpreter } from "./interpreter.js";
export type { ConnectOptions, SandboxOptions } from "./options.js";
export type { Listeners, Piece } from "./output.js";
export { Pool, type PoolOptions, type TakeOptions } from "./pool.js";
export type { Command, Process, Refusal, Result, SpawnOptions } from "./process.js";
export { type RunOptions, Sandbox, type Usage } from "./sandbox.js";
