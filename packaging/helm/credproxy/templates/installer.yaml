{{- $places := printf "%s %s %s" (.Values.containerd.template | default .Values.containerd.config) .Values.paths.programs .Values.paths.data }}
{{- $running := lookup "apps/v1" "DaemonSet" .Release.Namespace "credproxy-installer" }}
{{- $installed := dig "metadata" "annotations" "credproxy/places" $places $running }}
{{- if and (ne $installed $places) (dig "status" "numberReady" 0 $running) }}
{{- fail (printf "the nodes have credproxy in %s; uninstall it before you change these paths" $installed) }}
{{- end }}
{{- if or (hasPrefix (print .Values.paths.data "/") (print .Values.paths.programs "/")) (hasPrefix (print .Values.paths.programs "/") .Values.paths.data) }}
{{- fail "paths.programs and paths.data must be two folders, neither inside the other" }}
{{- end -}}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: credproxy-installer
  namespace: {{ .Release.Namespace }}
  labels: {{- include "credproxy.labels" "installer" | nindent 4 }}
  annotations:
    credproxy/places: {{ $places }}
spec:
  selector:
    matchLabels: {{- include "credproxy.labels" "installer" | nindent 6 }}
  updateStrategy:
    type: RollingUpdate
    rollingUpdate: { maxUnavailable: 10% }
  template:
    metadata:
      labels: {{- include "credproxy.labels" "installer" | nindent 8 }}
      annotations:
        credproxy/action: install # the job in uninstall.yaml changes this
    spec:
      {{- include "credproxy.pod" . | nindent 6 }}
      tolerations: {{ .Values.tolerations | default list | toJson }}
      serviceAccountName: credproxy-installer
      automountServiceAccountToken: false
      nodeSelector: {{ .Values.nodeSelector | default dict | toJson }}
      hostPID: true # to restart containerd
      initContainers:
        # The only container of the chart that has power over the node. It ends when its work is done.
        - name: set-up
          {{- include "credproxy.image" . | nindent 10 }}
          {{- include "credproxy.small" . | nindent 10 }}
          securityContext:
            runAsUser: 0
            runAsGroup: 0
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL], add: [CHOWN, DAC_OVERRIDE, FOWNER, SYS_CHROOT] }
            seccompProfile: { type: RuntimeDefault }
            appArmorProfile: { type: Unconfined } # the default profile lets no signal out
            seLinuxOptions: { type: spc_t }
          command:
            - netpolicy
            - set-up-node
            - $(ACTION)
            - --root=/node
            - --wrapper=/usr/lib/credproxy/node
            - --containerd-config={{ .Values.containerd.config }}
            - --containerd-socket={{ .Values.containerd.socket }}
            {{- with .Values.containerd.template }}
            - --containerd-template={{ . }}
            {{- end }}
            - --restart-seconds={{ .Values.containerd.restartSeconds }}
            - --programs={{ .Values.paths.programs }}
            - --data={{ .Values.paths.data }}
          env:
            - name: ACTION
              valueFrom: { fieldRef: { fieldPath: "metadata.annotations['credproxy/action']" } }
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - { name: node, mountPath: /node, mountPropagation: HostToContainer }
        - name: label
          {{- include "credproxy.image" . | nindent 10 }}
          {{- include "credproxy.small" . | nindent 10 }}
          {{- include "credproxy.unprivileged" . | nindent 10 }}
          command: [credproxy, label-node, $(ACTION), $(NODE)]
          env:
            - name: ACTION
              valueFrom: { fieldRef: { fieldPath: "metadata.annotations['credproxy/action']" } }
            - name: NODE
              valueFrom: { fieldRef: { fieldPath: spec.nodeName } }
            {{- include "credproxy.env" . | indent 12 }}
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - { name: account, mountPath: /var/run/secrets/kubernetes.io/serviceaccount, readOnly: true }
      containers:
        - name: idle
          {{- include "credproxy.image" . | nindent 10 }}
          {{- include "credproxy.small" . | nindent 10 }}
          {{- include "credproxy.unprivileged" . | nindent 10 }}
          command: [credproxy, idle]
      volumes:
        - name: node
          hostPath: { path: /, type: Directory }
        - name: account
          projected:
            sources:
              - serviceAccountToken: { path: token }
              - configMap: { name: kube-root-ca.crt }
