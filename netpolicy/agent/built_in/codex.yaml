about: OpenAI's Codex
command: codex
resume: resume --last
presets: codex
quiet:
  - https://ab.chatgpt.com
  - https://chatgpt.com/backend-api/codex/analytics-events
  - https://chatgpt.com/backend-api/wham/statsig
  - https://raw.githubusercontent.com/openai/codex/main/announcement_tip.toml
  - https://*.ingest.us.sentry.io
moved: { .codex: $CODEX_HOME }
copy: [.codex/*.md, .codex/*.sh, .codex/*.py, .codex/prompts, .codex/rules, .codex/skills, .codex/agents, .codex/hooks,
       .agents/skills]
settings:
  - &settings
    file: .codex/config.toml
    drop: [projects, forced_login_method, forced_chatgpt_workspace_id, cli_auth_credentials_store, otel, default_permissions]
    servers: mcp_servers
    # Codex gives a server only the variables that are named.
    local_servers:
      env_vars: [SSL_CERT_FILE, NODE_EXTRA_CA_CERTS, REQUESTS_CA_BUNDLE, PIP_CERT, npm_config_cafile, npm_config_registry,
                 npm_config_globalconfig]
    defaults: { approval_policy: never }
    set:
      sandbox_mode: danger-full-access
      check_for_update_on_startup: false
      features: { plugins: false }  # it would fetch them from GitHub at each start
      projects: { "{project}": { trust_level: trusted } }
  - { <<: *settings, file: .codex/*.config.toml, defaults: {} }  # profiles
  - file: .codex/hooks.json
