about: The Claude Code agent
keys:
  - variables: [ANTHROPIC_API_KEY]
    placeholder: sk-ant-api03-credproxyPlaceholder0000000000000000000000000000000000000000000000000000000000000000000000000AA
  - variables: [CLAUDE_CODE_OAUTH_TOKEN]
    how: get that token for your own Claude Code from `claude setup-token`, under Anthropic's terms (a stored login is never read)
    placeholder: sk-ant-oat01-credproxyPlaceholder0000000000000000000000000000000000000000000000000000000000000000000000000AA
    auth: bearer
env: { CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1" }
allow:
  - { url: https://api.anthropic.com, auth: { type: header, name: x-api-key } }
  # It checks these at start-up. Logging in is left out, since the sandbox would then hold a token.
  - { url: https://claude.ai, methods: [GET, HEAD] }
  - { url: https://platform.claude.com, methods: [GET, HEAD] }
  - { url: https://downloads.claude.ai, methods: [GET, HEAD] }
withholds: anthropic
