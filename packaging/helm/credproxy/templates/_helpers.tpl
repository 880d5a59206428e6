{{/* A node has one handler, so a cluster has one release, and the names are fixed. */}}

{{- define "credproxy.labels" -}}
app.kubernetes.io/name: credproxy
app.kubernetes.io/component: {{ . }}
{{- end }}

{{- define "credproxy.image" -}}
image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
{{- end }}

{{- define "credproxy.unprivileged" -}}
securityContext:
  runAsNonRoot: true
  runAsUser: 65526
  runAsGroup: 65526
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: { drop: [ALL] }
  seccompProfile: { type: RuntimeDefault }
{{- end }}

{{- define "credproxy.pod" -}}
enableServiceLinks: false
priorityClassName: {{ .Values.priorityClassName | quote }}
imagePullSecrets: {{ .Values.imagePullSecrets | default list | toJson }}
{{- end }}

{{- define "credproxy.env" -}}
{{- range $name, $value := .Values.env }}
- { name: {{ $name | quote }}, value: {{ kindIs "string" $value | ternary $value (int64 $value) | quote }} }
{{- end }}
{{- end }}

{{- define "credproxy.small" -}}
resources: { requests: { cpu: 1m, memory: 8Mi } }
{{- end }}
