apiVersion: v1
kind: ServiceAccount
metadata:
  name: credproxy-installer
  namespace: {{ .Release.Namespace }}
  labels: {{- include "credproxy.labels" "installer" | nindent 4 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: credproxy-installer
  labels: {{- include "credproxy.labels" "installer" | nindent 4 }}
rules:
  - { apiGroups: [""], resources: [nodes], verbs: [patch] }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: credproxy-installer
  labels: {{- include "credproxy.labels" "installer" | nindent 4 }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: credproxy-installer }
subjects:
  - { kind: ServiceAccount, name: credproxy-installer, namespace: {{ .Release.Namespace }} }
---
# A role cannot narrow that right to one label of the pod's own node, so this does.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: credproxy-installer
  labels: {{- include "credproxy.labels" "installer" | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - { apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [nodes] }
  matchConditions:
    - name: installer
      expression: request.userInfo.username == "system:serviceaccount:{{ .Release.Namespace }}:credproxy-installer"
  variables:
    - { name: now, expression: "object.metadata.?labels.orValue({})" }
    - { name: before, expression: "oldObject.metadata.?labels.orValue({})" }
  validations:
    - message: an installer may change only its own node
      expression: request.userInfo.extra[?"authentication.kubernetes.io/node-name"].orValue([]) == [object.metadata.name]
    - message: an installer may change only the label credproxy/handler
      expression: >-
        object.spec == oldObject.spec &&
        object.metadata.?annotations == oldObject.metadata.?annotations &&
        object.metadata.?finalizers == oldObject.metadata.?finalizers &&
        dyn(object.metadata).?ownerReferences == dyn(oldObject.metadata).?ownerReferences &&
        variables.before.all(key, key == "credproxy/handler" || key in variables.now) &&
        variables.now.all(key, key == "credproxy/handler" || variables.before[?key] == variables.now[?key])
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: credproxy-installer
  labels: {{- include "credproxy.labels" "installer" | nindent 4 }}
spec:
  policyName: credproxy-installer
  validationActions: [Deny]
