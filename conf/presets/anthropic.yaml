about: Anthropic's API
keys:
  variables: [ANTHROPIC_API_KEY]
  placeholder: sk-ant-api03-credproxyPlaceholder0000000000000000000000000000000000000000000000000000000000000000000000000AA
allow:
  - { url: https://api.anthropic.com, auth: { type: header, name: x-api-key } }
