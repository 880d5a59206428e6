# yaml-language-server: $schema=/usr/share/credproxy/policy.schema.json
#
# The policy of credproxy.service. As it comes, it allows nothing. After a change:
#   credproxy check && systemctl reload credproxy
# /usr/share/credproxy/policy.example.yaml shows more.

# A secret's file must be readable by the user credproxy:
#   install -m 640 -g credproxy github.token /etc/credproxy/
# secrets:
#   github: { file: github.token }
# allow:
#   - { url: https://api.github.com/user, secret: github }

# Members may launch sandboxes on this proxy, and cannot administer it.
groups: [credproxy-users]

# For clients outside sandboxes, with a token from `credproxy token create`:
# listen: [{ address: 127.0.0.1:9090 }]

# The service can write only in these three folders.
audit: /var/log/credproxy/audit.jsonl
control: /run/credproxy/control.sock
state: /var/lib/credproxy
