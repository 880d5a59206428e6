about: The Codex agent
keys:
  - variables: [CODEX_API_KEY, OPENAI_API_KEY]
    file: { in_home: .codex/auth.json, folder_variable: CODEX_HOME, field: OPENAI_API_KEY, if: { auth_mode: apikey } }
    how: run `codex login` outside the sandbox, so that ~/.codex/auth.json has an API key or a ChatGPT login
    placeholder: sk-proj-credproxyPlaceholder0000000000000000000000000000
    files:
      # Only `codex exec` takes a key from a variable.
      ~/.codex/auth.json: '{"auth_mode": "apikey", "OPENAI_API_KEY": "{key}"}'
      # These override the user's settings. A daemon would serve every sandbox that shares the home folder, with the
      # first one's files and rules. The proxy cannot count a call that is compressed.
      /etc/codex/managed_config.toml: &settings |
        cli_auth_credentials_store = "file"
        features.daemon_auto_start = false
        features.enable_request_compression = false

  # A refresh token works once, so only the user's own Codex may use it.
  - file:
      in_home: .codex/auth.json
      folder_variable: CODEX_HOME
      field: tokens.access_token
      if: { auth_mode: chatgpt }
      account: tokens.account_id
      renewal: run `codex` outside the sandbox once, which refreshes it
    claims: '{"exp": 4102444800, "https://api.openai.com/auth": {"chatgpt_account_id": "{account}"}}'
    files:
      # In this mode another program supplies the tokens, so Codex never refreshes them.
      ~/.codex/auth.json: >-
        {"auth_mode": "chatgptAuthTokens", "last_refresh": "2099-01-01T00:00:00Z",
        "tokens": {"id_token": "{key}", "access_token": "{key}", "refresh_token": "", "account_id": "{account}"}}
      /etc/codex/managed_config.toml: *settings
      # These would reach the user's mail, drive and other connected accounts, so no rule allows them.
      /etc/codex/config.toml: |
        features.apps = false
        features.plugins = false
    allow:
      - { url: https://chatgpt.com/backend-api/codex/responses, methods: [GET, POST], auth: bearer, meter: openai }
      - { url: https://chatgpt.com/backend-api/codex/alpha/search, methods: POST, auth: bearer, meter: openai }
      - &read { url: https://chatgpt.com/backend-api/codex/models, methods: GET, auth: bearer }
      # Codex does not start without the first. The others have the plan's limits and the user's preferences.
      - { <<: *read, url: https://chatgpt.com/backend-api/wham/accounts/check }
      - { <<: *read, url: https://chatgpt.com/backend-api/wham/usage }
      - { <<: *read, url: https://chatgpt.com/backend-api/wham/rate-limit-reset-credits }
      - { <<: *read, url: https://chatgpt.com/backend-api/wham/settings/user }
env: { CODEX_CA_CERTIFICATE: /etc/ssl/certs/ca-certificates.crt }
allow:
  - { url: https://api.openai.com, auth: bearer }
  # It asks here which models the key may use, and waits nine seconds if it gets no answer.
  - { url: https://chatgpt.com/backend-api/codex/models, methods: GET, auth: bearer }
withholds: openai
