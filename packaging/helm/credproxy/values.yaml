# docs/reference/kubernetes.md describes each value.

image:
  repository: localhost/credproxy
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# The policy's text, best given with --set-file policy=FILE. This one binds no namespace, so no guarded pod starts.
policy: |
  allow: []

# Secrets of the chart's namespace. The proxy has each key at /etc/credproxy/secrets/NAME/KEY.
secrets: []
env: {}

containerd:
  config: /etc/containerd/config.toml
  template: ""
  socket: /run/containerd/containerd.sock
  restartSeconds: 120

# Two folders on each node that the installer makes, and that `helm uninstall` removes.
paths:
  programs: /opt/credproxy
  data: /var/lib/credproxy-node

nodeSelector:
  kubernetes.io/os: linux
tolerations:
  - operator: Exists
priorityClassName: system-node-critical

metricsPort: 9464
terminationGracePeriodSeconds: 3600
resources:
  requests:
    cpu: 100m
    memory: 128Mi
podAnnotations: {}
podLabels: {}
serviceAccountAnnotations: {}
