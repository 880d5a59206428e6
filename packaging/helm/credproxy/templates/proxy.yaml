# It has no rights in the cluster. Vault's Kubernetes login takes its token as proof.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: credproxy
  namespace: {{ .Release.Namespace }}
  labels: {{- include "credproxy.labels" "proxy" | nindent 4 }}
  annotations: {{ .Values.serviceAccountAnnotations | default dict | toJson }}
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: credproxy
  namespace: {{ .Release.Namespace }}
  labels: {{- include "credproxy.labels" "proxy" | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "credproxy.labels" "proxy" | nindent 6 }}
  # The new pod starts beside the old one, and takes over its sandboxes.
  updateStrategy:
    type: RollingUpdate
    rollingUpdate: { maxSurge: 10%, maxUnavailable: 0 }
  template:
    metadata:
      labels: {{ merge (include "credproxy.labels" "proxy" | fromYaml) (.Values.podLabels | default dict) | toJson }}
      annotations: {{ .Values.podAnnotations | default dict | toJson }}
    spec:
      {{- include "credproxy.pod" . | nindent 6 }}
      tolerations: {{ .Values.tolerations | default list | toJson }}
      serviceAccountName: credproxy
      nodeSelector:
        credproxy/handler: installed
      terminationGracePeriodSeconds: {{ .Values.terminationGracePeriodSeconds | int64 }}
      # A name in the policy is looked up as it is written, before any search suffix.
      dnsConfig:
        options: [{ name: ndots, value: "1" }]
      containers:
        - name: proxy
          {{- include "credproxy.image" . | nindent 10 }}
          {{- include "credproxy.unprivileged" . | nindent 10 }}
          command:
            - credproxy
            - serve-node
            - -c
            - /etc/credproxy/policy/policy.yaml
            - --address=$(POD_ADDRESS)
            - --metrics-port={{ .Values.metricsPort }}
            - --generation=$(POD_GENERATION)
          env:
            - { name: XDG_CONFIG_HOME, value: {{ .Values.paths.data }} }
            - { name: XDG_STATE_HOME, value: {{ .Values.paths.data }} }
            - name: POD_ADDRESS
              valueFrom: { fieldRef: { fieldPath: status.podIP } }
            - name: POD_GENERATION
              valueFrom: { fieldRef: { fieldPath: "metadata.labels['pod-template-generation']" } }
            {{- include "credproxy.env" . | indent 12 }}
          ports:
            - { name: metrics, containerPort: {{ .Values.metricsPort }} }
          startupProbe:
            httpGet: { path: /health, port: metrics }
            periodSeconds: 1
            timeoutSeconds: 5
            failureThreshold: 300
          readinessProbe:
            httpGet: { path: /health, port: metrics }
            periodSeconds: 2
            timeoutSeconds: 5
          # Not /health, since a restart would not mend the audit log.
          livenessProbe:
            httpGet: { path: /metrics, port: metrics }
            timeoutSeconds: 10
            failureThreshold: 6
            terminationGracePeriodSeconds: 10
          resources: {{ .Values.resources | default dict | toJson }}
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - { name: policy, mountPath: /etc/credproxy/policy, readOnly: true }
            # At the node's own path, since the wrapper there refuses mounts by what the proxy tells it.
            - { name: data, mountPath: {{ .Values.paths.data }}/credproxy }
            {{- range $index, $name := .Values.secrets }}
            - { name: secret-{{ $index }}, mountPath: /etc/credproxy/secrets/{{ $name }}, readOnly: true }
            {{- end }}
      volumes:
        # Optional, so that without it a proxy still starts on the node's last good policy.
        - name: policy
          configMap: { name: credproxy, optional: true }
        - name: data
          hostPath: { path: {{ .Values.paths.data }}/credproxy, type: Directory }
        {{- range $index, $name := .Values.secrets }}
        - name: secret-{{ $index }}
          secret: { secretName: {{ $name | quote }} }
        {{- end }}
