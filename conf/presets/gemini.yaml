about: Google's Gemini API
keys:
  variables: [GOOGLE_API_KEY, GEMINI_API_KEY, GOOGLE_GENERATIVE_AI_API_KEY]
  placeholder: AIzaCredproxyPlaceholder000000000000000
allow:
  - { url: https://generativelanguage.googleapis.com, auth: { type: header, name: x-goog-api-key } }
  # Its copy of OpenAI's API takes the same key only as a bearer token.
  - { url: https://generativelanguage.googleapis.com/*/openai, auth: { type: bearer, form_field: key } }
withholds:
  # A batch holds requests for any path. Over gRPC, a path is a service and a method.
  - under: https://generativelanguage.googleapis.com
    paths: [batch, $rpc, "*/auth_tokens", "*/authTokens", "*/CreateToken", "*/CreatePermission"]
    writes: ["*/webhooks", "*/*/*/permissions"]
