{{- define "credproxy.hook" -}}
name: credproxy-uninstall
namespace: {{ .Release.Namespace }}
labels: {{- include "credproxy.labels" "uninstall" | nindent 2 }}
annotations:
  helm.sh/hook: pre-delete
  helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
{{- end -}}

{{/* The installers also go to nodes that have the handler and have since left nodeSelector or been tainted. */}}
{{- define "credproxy.uninstalling" -}}
spec:
  updateStrategy:
    rollingUpdate: { maxUnavailable: 100% }
  template:
    metadata:
      annotations: { credproxy/action: uninstall }
    spec:
      tolerations: [{ operator: Exists }]
      {{- with .Values.nodeSelector }}
      nodeSelector: null
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions: [{ key: credproxy/handler, operator: Exists }]
              - matchExpressions:
                  {{- range $key, $value := . }}
                  - { key: {{ $key | quote }}, operator: In, values: [{{ $value | quote }}] }
                  {{- end }}
      {{- end }}
{{- end -}}

# These exist only during `helm uninstall`. The job stops the proxies, and has each installer restore its node.
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "credproxy.hook" . | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{- include "credproxy.hook" . | nindent 2 }}
rules:
  - { apiGroups: [apps], resources: [daemonsets], resourceNames: [credproxy], verbs: [delete] }
  - { apiGroups: [apps], resources: [daemonsets], resourceNames: [credproxy-installer], verbs: [get, patch] }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {{- include "credproxy.hook" . | nindent 2 }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: credproxy-uninstall }
subjects:
  - { kind: ServiceAccount, name: credproxy-uninstall, namespace: {{ .Release.Namespace }} }
---
apiVersion: batch/v1
kind: Job
metadata: {{- include "credproxy.hook" . | nindent 2 }}
    helm.sh/hook-weight: "1"
spec:
  backoffLimit: 0
  template:
    metadata:
      labels: {{- include "credproxy.labels" "uninstall" | nindent 8 }}
    spec:
      {{- include "credproxy.pod" . | nindent 6 }}
      serviceAccountName: credproxy-uninstall
      nodeSelector: {{ .Values.nodeSelector | default dict | toJson }}
      # Not every taint, or it could be sent to a node that is down.
      tolerations:
        - { operator: Exists, effect: NoSchedule }
        {{- range .Values.tolerations }}
        {{- if .key }}
        - {{ toJson . }}
        {{- end }}
        {{- end }}
      restartPolicy: Never
      containers:
        - name: uninstall
          {{- include "credproxy.image" . | nindent 10 }}
          {{- include "credproxy.small" . | nindent 10 }}
          {{- include "credproxy.unprivileged" . | nindent 10 }}
          command:
            - credproxy
            - leave-cluster
            - {{ .Release.Namespace | quote }}
            - {{ include "credproxy.uninstalling" . | fromYaml | toJson | quote }}
          env: {{- include "credproxy.env" . | indent 12 }}
          terminationMessagePolicy: FallbackToLogsOnError
