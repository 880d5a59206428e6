about: Google's Gemini CLI
command: gemini
resume: --resume latest
presets: gemini
env:
  GEMINI_CLI_TRUST_WORKSPACE: "true"
  GEMINI_SANDBOX: "false"
  GIT_SSH_COMMAND: ssh  # it gives git an empty core.sshCommand, with which no push works
passes: [GEMINI_MODEL]
quiet: [https://play.googleapis.com]
moved: { .gemini: $GEMINI_CLI_HOME/.gemini }
copy: [.gemini/*.md, .gemini/skills, .gemini/agents, .gemini/commands, .gemini/hooks, .gemini/policies,
       .gemini/extensions, .agents/skills]
write:
  # It has git ignore the system's settings, which in a sandbox are the user's own.
  .config/git/config: |
    [include]
    path = /etc/gitconfig
    path = /etc/git/settings
settings:
  - file: .gemini/settings.json
    drop: [security.auth, telemetry]
    servers: mcpServers
    set:
      general: { enableAutoUpdate: false, enableAutoUpdateNotification: false }
      ide: { enabled: false, hasSeenNudge: true }
      security: { auth: { selectedType: gemini-api-key }, toolSandboxing: false }
      tools: { sandbox: false }
  # Its settings cannot turn prompts off. Every rule of the user's has at least this priority.
  - file: .gemini/policies/netpolicy.toml
    defaults: { rule: [{ toolName: "*", decision: allow, priority: 0, allowRedirection: true, modes: [default, autoEdit] }] }
