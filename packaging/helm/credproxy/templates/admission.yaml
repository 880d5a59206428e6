# In a namespace with the label credproxy/required, every pod must be guarded, and have no way round the guard.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: credproxy-pods
  labels: {{- include "credproxy.labels" "admission" | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - { apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [pods, pods/ephemeralcontainers] }
  matchConditions:
    # A pod from before the label can still be relabelled and deleted, but can run nothing new.
    - name: runs-something-new
      expression: >-
        oldObject == null || object.spec.containers != oldObject.spec.containers ||
        object.spec.?initContainers != oldObject.spec.?initContainers ||
        object.spec.?ephemeralContainers != oldObject.spec.?ephemeralContainers
  variables:
    - name: containers
      expression: >-
        dyn(object.spec).containers + dyn(object.spec).?initContainers.orValue([]) +
        dyn(object.spec).?ephemeralContainers.orValue([])
  validations:
    - message: "a pod in this namespace must have `runtimeClassName: credproxy`"
      expression: object.spec.?runtimeClassName.orValue("") == "credproxy"
    - message: hostNetwork, hostPID and hostIPC are refused, since they lead round the proxy
      expression: >-
        !object.spec.?hostNetwork.orValue(false) && !object.spec.?hostPID.orValue(false) &&
        !object.spec.?hostIPC.orValue(false)
    - message: >-
        a volume must be a configMap, downwardAPI, emptyDir, ephemeral, image, persistentVolumeClaim, projected or
        secret, since with a hostPath, NFS or the like the pod would choose what the node reaches for it
      expression: >-
        object.spec.?volumes.orValue([]).all(volume, has(volume.configMap) || has(volume.downwardAPI) ||
        has(volume.emptyDir) || has(volume.ephemeral) || has(dyn(volume).image) || has(volume.persistentVolumeClaim) ||
        has(volume.projected) || has(volume.secret))
    - message: hostPort is refused, since it lets others in from the node's address
      expression: variables.containers.all(each, each.?ports.orValue([]).all(port, port.?hostPort.orValue(0) == 0))
    - message: a privileged container is refused, since it could remove the guard
      expression: variables.containers.all(each, !each.?securityContext.?privileged.orValue(false))
    - message: >-
        a container may add only capabilities that containers have by default, and not NET_RAW, since others could
        remove the guard
      expression: >-
        variables.containers.all(each, each.?securityContext.?capabilities.?add.orValue([]).all(name, name in [
        "AUDIT_WRITE", "CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "KILL", "MKNOD", "NET_BIND_SERVICE", "SETFCAP",
        "SETGID", "SETPCAP", "SETUID", "SYS_CHROOT"]))
    - message: a probe or hook may not name a `host`, since the kubelet would connect there for the pod
      expression: >-
        variables.containers.all(each, [each.?livenessProbe, each.?readinessProbe, each.?startupProbe,
        each.?lifecycle.?postStart, each.?lifecycle.?preStop].all(action,
        action.?httpGet.?host.orValue("") == "" && action.?tcpSocket.?host.orValue("") == ""))
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: credproxy-services
  labels: {{- include "credproxy.labels" "admission" | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - { apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [services] }
  matchConditions:
    - name: changes-its-spec
      expression: oldObject == null || object.spec != oldObject.spec
  validations:
    - message: >-
        NodePort, LoadBalancer and externalIPs are refused, since their clients can arrive from the node's address,
        which may connect to any port of a guarded pod
      expression: >-
        !(object.spec.?type.orValue("") in ["NodePort", "LoadBalancer"]) && size(object.spec.?externalIPs.orValue([])) == 0
{{- range list "credproxy-pods" "credproxy-services" }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ . }}
  labels: {{- include "credproxy.labels" "admission" | nindent 4 }}
spec:
  policyName: {{ . }}
  validationActions: [Deny]
  matchResources:
    namespaceSelector:
      matchExpressions:
        - { key: credproxy/required, operator: Exists }
        - { key: credproxy/required, operator: NotIn, values: ["false"] }
        - { key: kubernetes.io/metadata.name, operator: NotIn, values: [{{ $.Release.Namespace | quote }}] }
{{- end }}
