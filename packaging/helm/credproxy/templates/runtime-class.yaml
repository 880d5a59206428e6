apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata:
  name: credproxy
  labels: {{- include "credproxy.labels" "runtime" | nindent 4 }}
handler: credproxy
scheduling:
  nodeSelector:
    credproxy/handler: installed
