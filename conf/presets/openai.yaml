about: OpenAI's API
keys:
  variables: [OPENAI_API_KEY]
  placeholder: sk-proj-credproxyPlaceholder0000000000000000000000000000
allow:
  - { url: https://api.openai.com, auth: bearer }
