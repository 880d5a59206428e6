about: Google's Gemini API
keys:
  variables: [GOOGLE_API_KEY, GEMINI_API_KEY]
  placeholder: AIzaCredproxyPlaceholder000000000000000
allow:
  - { url: https://generativelanguage.googleapis.com, auth: { type: header, name: x-goog-api-key } }
