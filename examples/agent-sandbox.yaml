# A template and a warm pool for kubernetes-sigs/agent-sandbox, whose pods credproxy guards.
# The namespace chooses the profile, so give each profile its own namespace, template and pool.
apiVersion: extensions.agents.x-k8s.io/v1beta1
kind: SandboxTemplate
metadata:
  name: agent
spec:
  podTemplate:
    metadata:
      labels:
        app: agent
    spec:
      runtimeClassName: credproxy
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 1
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: agent
          # Put your agent's image and server here. The router can reach the server only if the profile has
          # `inbound: [8888]`.
          image: busybox:1.37
          command: [httpd, -f, -p, "8888", -h, /workspace]
          ports:
            - containerPort: 8888
          readinessProbe:
            tcpSocket: { port: 8888 }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: workspace, mountPath: /workspace }
      volumes:
        - { name: workspace, emptyDir: {} }
---
apiVersion: extensions.agents.x-k8s.io/v1beta1
kind: SandboxWarmPool
metadata:
  name: agent
spec:
  replicas: 50
  sandboxTemplateRef:
    name: agent
