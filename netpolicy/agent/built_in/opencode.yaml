about: The opencode agent
command: opencode
installed_at: .opencode/bin/opencode
resume: --continue
providers: [anthropic, openai, gemini]
downloads: npm  # it installs its own plugins
allow: [{ url: https://models.opencode.ai, methods: [GET, HEAD] }]
env: { OPENCODE_DISABLE_AUTOUPDATE: "1" }
moved: { .config: $XDG_CONFIG_HOME }
copy: [.config/opencode/*.md, .config/opencode/agent, .config/opencode/agents, .config/opencode/command,
       .config/opencode/commands, .config/opencode/skill, .config/opencode/skills, .config/opencode/plugin,
       .config/opencode/plugins, .config/opencode/tool, .config/opencode/tools, .config/opencode/themes,
       .claude/CLAUDE.md, .claude/skills, .agents/skills]
settings:
  - { file: .config/opencode/opencode.json, servers: mcp }
  - { file: .config/opencode/opencode.jsonc, servers: mcp }
  - { file: .config/opencode/config.json, servers: mcp }
  - { file: .config/opencode/tui.json }
