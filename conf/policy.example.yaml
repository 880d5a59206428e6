# A credproxy policy. Check it with `credproxy check -c FILE`, and ask what it does with
# `credproxy explain -c FILE GET URL`. Relative paths start at this file. Keep it, and the files
# that it names, outside every folder that a sandbox mounts.

# Where each credential comes from. No value is ever written here.
secrets:
  github: { file: github.token }          # a replaced file is in use within 2 s
  search: { env: SEARCH_API_KEY }         # from the environment of the proxy
  anthropic:
    vault: secret/ai/anthropic            # the path as `vault kv get` takes it
    field: api_key
    refresh: 5m

# What may be reached. Everything else is refused.
allow:
  - https://docs.python.org               # reachable, with no credential
  - https://*.readthedocs.io              # any name below readthedocs.io

  - url: https://api.github.com/repos/acme/   # whole segments: not /repos/acme-corp
    methods: [GET, POST]
    secret: github                        # sent as "Authorization: Bearer ..."
    placeholder: GH_TOKEN                 # the sandbox finds a dummy in this variable
    rate: 100/m                           # for each sandbox; also `concurrent`

  - url: https://search.internal.example
    addresses: [10.20.0.0/16]             # non-public addresses are refused unless listed
    secret: search
    auth: { type: header, name: x-api-key }   # also: basic (with user), query (with name)

  - { preset: anthropic, secret: anthropic }  # a service's hosts, slots and placeholder
  # - { preset: openai, budget: { usd: 5, per: day } }  # for each sandbox; on a secret, for all together
  # - { preset: gitlab, access: read }        # only what reads; the key is in GITLAB_TOKEN
  # - { preset: npm }                         # the registries and tokens in your ~/.npmrc

  # Less than the token could do: only these refs, mutations and tools.
  # - preset: github
  #   access: read
  #   git: { push: [refs/heads/agent/*] }
  #   graphql: { mutations: [createPullRequest] }
  # - url: https://mcp.example.com/mcp
  #   mcp: { tools: [search, { name: send_email, arguments: { to: "*@acme.example", "*": "**" } }] }

  # These wait until a person answers: on the terminal, or with `credproxy approve`.
  # - { url: https://deploy.example.com, ask: true }
  # - { url: https://git.example.com, git: { push: [refs/heads/*], ask: [refs/heads/main] } }

  # Tunnels. The proxy reads nothing in these, and adds no credential.
  # - tcp://git.example.com:22
  # - { url: https://pinned.example.com, tls: passthrough }

# A deny rule always wins. "*" is one path segment.
deny:
  - https://api.github.com/repos/acme/*/keys

# What every sandbox gets, beside the flags of `netpolicy run`.
sandbox:
  ro: []                                  # PATH or PATH:INSIDE
  rw: []
  env: { CI: "true" }
  # timeout: 30m                          # also memory, cpus, pids and more

# approvals:
#   timeout: 5m                           # no answer is a refusal
#   unlisted: ask                         # as --ask does: about what no rule allows

# `credproxy check` runs these.
# tests:
#   - { request: GET https://api.github.com/repos/acme/site, expect: allow, secret: github }
#   - { request: GET https://api.github.com/repos/acme/site/keys, expect: deny }

# Without these, VAULT_ADDR and VAULT_TOKEN are used.
# vault: { address: https://vault.example:8200, token_file: vault.token }

# upstream:
#   ca: corp-roots.pem                    # roots to trust beside the system's
#   proxy:                                # a parent proxy; `user` and `secret` log in to it
#     url: http://proxy.corp.example:3128
#     except: ["*.internal.example", 10.0.0.0/8]

# audit: /var/log/credproxy/audit.jsonl

# Only `credproxy serve` and `netpolicy apply` use the rest. These are root's defaults.
# listen: [{ address: 127.0.0.1:9090 }]   # asks for a token, unless `anonymous: true`
# control: /run/credproxy/control.sock
# state: /var/lib/credproxy
# networks: [{ netns: sandbox }]
# drain: 30s                              # for open requests, after SIGTERM
# metrics: 127.0.0.1:9464                 # /metrics and /health; off unless set
