export { CredproxySandboxClient, type CredproxySandboxClientOptions } from "./client.js";
export type { CredproxySandboxSession, CredproxySandboxSessionState } from "./session.js";
