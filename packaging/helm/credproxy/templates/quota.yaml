{{- if hasPrefix "system-" (.Values.priorityClassName | default "") }}
# Some clusters, such as GKE's, allow the system's priorities outside kube-system only under a quota.
apiVersion: v1
kind: ResourceQuota
metadata:
  name: credproxy
  namespace: {{ .Release.Namespace }}
  labels: {{- include "credproxy.labels" "priority" | nindent 4 }}
spec:
  hard: { pods: 1M }
  scopeSelector:
    matchExpressions:
      - { scopeName: PriorityClass, operator: In, values: [{{ .Values.priorityClassName | quote }}] }
{{- end }}
