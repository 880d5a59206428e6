/** Turns options into the flags of `netpolicy start`, which alone judges their values. */

type Many<Item> = Item | readonly Item[];

export interface ConnectOptions {
  /** Gets each line in which netpolicy says what it hid, refused or kept. They go to standard error by default. */
  onMessage?: (line: string) => void;
  /** Gives up on starting or joining. */
  signal?: AbortSignal;
}

/** A time is in milliseconds and a size in bytes, or either is a string as on the command line. */
export interface FlagOptions {
  config?: string;
  allow?: Many<string>;
  presets?: Many<string>;
  profile?: string;
  learn?: string;
  ask?: boolean;
  proxy?: string;
  netns?: string;
  /** A number gets a free port of the host. */
  publish?: Many<number | string>;
  hostPorts?: Many<number | string>;
  socket?: Many<string>;
  ssh?: Many<string>;
  signCommits?: boolean;
  image?: string;
  copy?: Many<string>;
  ro?: Many<string>;
  rw?: Many<string>;
  hide?: Many<string>;
  home?: string;
  noTools?: boolean;
  noexec?: boolean;
  /** `null` passes this process's own variable on. */
  env?: Readonly<Record<string, string | null>>;
  timeout?: number | string;
  idle?: number | string;
  memory?: number | string;
  cpus?: number | string;
  pids?: number | string;
  openFiles?: number | string;
  tmpSize?: number | string;
  rootSize?: number | string;
  maxOutput?: number | string;
  maxTokens?: number | string;
  maxUsd?: number | string;
  runtime?: "native" | "gvisor";
  name?: string;
  /** Lets the sandbox outlive `close()` and this process. */
  keep?: boolean;
}

export interface SandboxOptions extends FlagOptions, ConnectOptions {}

type Spelling = (value: unknown, option: string) => string[];

export function milliseconds(time: number): number {
  if (!(time > 0 && time <= Number.MAX_SAFE_INTEGER)) {
    throw new RangeError(`a time must be a positive number of milliseconds, not ${time}`);
  }
  return Math.ceil(time);
}

/** Only a sandbox's own option `canPassOn` a variable of this process. */
export function assignments(env: Readonly<Record<string, string | null>>, canPassOn = false): string[] {
  if (typeof env !== "object" || Array.isArray(env)) throw new TypeError("env must map names to values");
  return Object.entries(env).map(([name, value]) => {
    if (name === "" || name.includes("=")) throw new TypeError(`'${name}' is not the name of a variable`);
    if (value === null && canPassOn) return name;
    if (typeof value !== "string") throw new TypeError(`the variable ${name} must be a string`);
    return `${name}=${value}`;
  });
}

/** The value is joined to its flag, so that it cannot be read as another flag. */
function one(flag: string, spellNumber: (value: number) => string = String): Spelling {
  return (value, option) => {
    if (typeof value === "number") return [`--${flag}=${spellNumber(value)}`];
    if (typeof value === "string") return [`--${flag}=${value}`];
    throw new TypeError(`${option} must be a string or a number`);
  };
}

function many(flag: string, spellNumber?: (value: number) => string): Spelling {
  return (value, option) => [value].flat().flatMap((item) => one(flag, spellNumber)(item, option));
}

function time(flag: string): Spelling {
  return one(flag, (value) => `${milliseconds(value)}ms`);
}

function toggle(flag: string): Spelling {
  return (value, option) => {
    if (typeof value !== "boolean") throw new TypeError(`${option} must be true or false`);
    return value ? [`--${flag}`] : [];
  };
}

const SPELLINGS: Record<keyof FlagOptions, Spelling> = {
  config: one("config"),
  allow: many("allow"),
  presets: many("preset"),
  profile: one("profile"),
  learn: one("learn"),
  ask: toggle("ask"),
  proxy: one("proxy"),
  netns: one("netns"),
  publish: many("publish", (port) => `0:${port}`),
  hostPorts: many("host-port"),
  socket: many("socket"),
  ssh: many("ssh"),
  signCommits: toggle("sign-commits"),
  image: one("image"),
  copy: many("copy"),
  ro: many("ro"),
  rw: many("rw"),
  hide: many("hide"),
  home: one("home"),
  noTools: toggle("no-tools"),
  noexec: toggle("noexec"),
  env: (value, option) => many("env")(assignments(value as Record<string, string>, true), option),
  timeout: time("timeout"),
  idle: time("idle"),
  memory: one("memory"),
  cpus: one("cpus"),
  pids: one("pids"),
  openFiles: one("open-files"),
  tmpSize: one("tmp-size"),
  rootSize: one("root-size"),
  maxOutput: one("max-output"),
  maxTokens: one("max-tokens"),
  // String() may give an exponent, or more digits than money has.
  maxUsd: one("max-usd", (dollars) => dollars.toFixed(9)),
  runtime: one("runtime"),
  name: one("name"),
  keep: toggle("keep"),
};

/** A misspelt limit must not go unnoticed. */
export function refuseOthers(others: object): void {
  for (const option of Object.keys(others)) throw new TypeError(`there is no option '${option}'`);
}

export function flags(options: FlagOptions): string[] {
  return Object.entries(options).flatMap(([option, value]) => {
    if (!Object.hasOwn(SPELLINGS, option)) refuseOthers({ [option]: value });
    return value === undefined ? [] : SPELLINGS[option as keyof FlagOptions](value, option);
  });
}
