about: Anthropic's Claude Code
command: claude
installed_at: .claude/local/claude
resume: --continue
presets: claude-code
env:
  DISABLE_AUTOUPDATER: "1"
  CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL: "1"
  CLAUDE_CODE_DISABLE_AGENT_VIEW: "1"  # its daemon would serve the other sandboxes that share this home
  IS_SANDBOX: "1"  # or else it refuses to go without prompts as an image's root
passes: [ANTHROPIC_MODEL]
quiet:
  - https://api.anthropic.com/api/event_logging
  - https://statsig.anthropic.com
  - https://*.ingest.us.sentry.io
  - https://http-intake.logs.us5.datadoghq.com
  - https://browser-intake-us5-datadoghq.com
moved: { .claude: $CLAUDE_CONFIG_DIR, .claude.json: $CLAUDE_CONFIG_DIR/.claude.json }
copy:
  - .claude/*.md
  - .claude/*.sh
  - .claude/*.py
  - .claude/*.js
  - .claude/projects/{project}/memory
  - .claude/rules
  - .claude/skills
  - .claude/agents
  - .claude/commands
  - .claude/hooks
  - .claude/scripts
  - .claude/output-styles
  - .claude/keybindings.json
  - .claude/plugins/installed_plugins.json
  - .claude/plugins/known_marketplaces.json
  - .claude/plugins/cache
  - .claude/plugins/marketplaces
settings:
  - file: .claude/settings.json
    # These fetch the host's credentials, or lead round the proxy.
    drop: [apiKeyHelper, awsAuthRefresh, awsCredentialExport, gcpAuthRefresh, otelHeadersHelper, forceLoginMethod,
           forceLoginOrgUUID, env.HTTP_PROXY, env.HTTPS_PROXY, env.http_proxy, env.https_proxy, env.NODE_EXTRA_CA_CERTS]
    defaults: { permissions: { defaultMode: bypassPermissions } }
    set: { sandbox: { enabled: false, failIfUnavailable: false }, skipDangerousModePermissionPrompt: true }
  # The rest of this file is the account, and the history of every project.
  - file: .claude.json
    keep: [theme, editorMode, verbose, autoCompactEnabled, preferredNotifChannel, mcpServers,
           "projects.{project}.mcpServers", "projects.{project}.enabledMcpjsonServers",
           "projects.{project}.disabledMcpjsonServers", "projects.{project}.disabledMcpServers"]
    servers: [mcpServers, "projects.{project}.mcpServers"]
    set:
      hasCompletedOnboarding: true
      hasSeenAutoDefaultNotice: true
      hasSeenAutoDefaultNudge: true
      customApiKeyResponses: { approved: [000000000000000000AA], rejected: [] }  # the end of the placeholder
      projects: { "{project}": { hasTrustDialogAccepted: true, hasCompletedProjectOnboarding: true } }
