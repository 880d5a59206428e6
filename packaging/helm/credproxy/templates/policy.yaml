apiVersion: v1
kind: ConfigMap
metadata:
  name: credproxy
  namespace: {{ .Release.Namespace }}
  labels: {{- include "credproxy.labels" "proxy" | nindent 4 }}
data:
  policy.yaml: {{ .Values.policy | toJson }}
