{{- /* The controller refuses the same things. These say so at `kubectl apply`. */}}
{{- define "paddock.reservedKey" -}}
key.lowerAscii().matches("^(([^/]*[.])?(paddock[.]dev|cni[.]cncf[.]io|cni[.]projectcalico[.]org|cilium[.]io|networking[.]gke[.]io|k8s[.]ovn[.]org|ovn[.]kubernetes[.]io|antrea[.]io|vpc[.]amazonaws[.]com|apparmor[.]security[.]beta[.]kubernetes[.]io)/|dev[.]gvisor[.]|io[.](katacontainers|cilium|kubernetes)[.]|v1[.]multus-cni[.]io/)")
{{- end }}

{{- if .Values.admission }}
{{- $runtime := .Values.global.runtime }}
{{- $allowed := list }}
{{- $isolating := list }}
{{- range $runtime.allowed }}
{{- $allowed = append $allowed .name }}
{{- if ne .kind "runc" }}{{ $isolating = append $isolating .name }}{{ end }}
{{- end }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: paddock-pods
  labels:
    {{- include "paddock.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [agents.x-k8s.io], apiVersions: ["*"], operations: [CREATE, UPDATE], resources: [sandboxes]}
      - {apiGroups: [extensions.agents.x-k8s.io], apiVersions: ["*"], operations: [CREATE, UPDATE], resources: [sandboxtemplates]}
  matchConditions:
    # The controller's Sandboxes come from templates that were checked, and it checks their pods itself.
    # An object from before these rules can still be suspended, relabelled and deleted.
    # One condition, because all would be evaluated for each claim.
    - name: new-or-changed-and-not-by-the-controller
      expression: >-
        request.userInfo.username != {{ printf "system:serviceaccount:%s:paddock-controller" .Release.Namespace | toJson }} &&
        (oldObject == null || object.spec.podTemplate != oldObject.spec.podTemplate)
  variables:
    - name: pod
      expression: object.spec.podTemplate.spec
    - name: containers
      expression: variables.pod.containers + variables.pod.?initContainers.orValue([])
    - name: runtimeClass
      expression: >-
        variables.pod.?runtimeClassName.orValue("") != "" ? variables.pod.runtimeClassName : {{ toJson $runtime.default }}
    - name: reservedKeys
      expression: >-
        (object.spec.podTemplate.?metadata.?labels.orValue({}).map(key, key) + object.spec.podTemplate.?metadata.?annotations.orValue({}).map(key, key))
        .filter(key, {{ include "paddock.reservedKey" . }})
  validations:
    - expression: size(variables.reservedKeys) == 0
      messageExpression: >-
        "The pod key " + variables.reservedKeys[0] + " is reserved. Remove it; paddock.dev/guest and paddock.dev/policy belong in the metadata of the template or Sandbox itself."
    - expression: >-
        !variables.pod.?hostNetwork.orValue(false) && !variables.pod.?hostPID.orValue(false) && !variables.pod.?hostIPC.orValue(false)
      message: A sandbox may not share the node's namespaces. Remove hostNetwork, hostPID and hostIPC.
    - expression: >-
        !variables.pod.?priorityClassName.orValue("").matches("^({{ with .Values.global.priorityClassName }}{{ replace "." "[.]" . }}$|{{ end }}paddock-system$|system-)")
      message: That PriorityClass is for the cluster's own pods. Remove priorityClassName, or name another.
    - expression: >-
        variables.pod.?volumes.orValue([]).all(v, dyn(v).all(field,
        field in ["name", "configMap", "csi", "downwardAPI", "emptyDir", "ephemeral", "image", "persistentVolumeClaim", "projected", "secret"]))
      message: A volume is a hostPath or another kind that the node mounts from outside the fence. Use an emptyDir or a PersistentVolumeClaim.
    - expression: variables.containers.all(c, c.?ports.orValue([]).all(p, p.?hostPort.orValue(0) == 0))
      message: A container has a hostPort. Remove it, and reach the port through the router.
    - expression: >-
        variables.containers.all(c, [c.?startupProbe, c.?readinessProbe, c.?livenessProbe, c.?lifecycle.?postStart, c.?lifecycle.?preStop]
        .all(h, h.?httpGet.?host.orValue("") == "" && h.?tcpSocket.?host.orValue("") == ""))
      message: A probe or hook names a host, which the node would dial from outside the fence. Remove host.
    - expression: >-
        variables.runtimeClass in {{ append $allowed "" | toJson }}
      message: >-
        That RuntimeClass is not allowed for sandboxes. Remove runtimeClassName, or use one of: {{ sortAlpha $allowed | join ", " }}.
    - expression: >-
        ([variables.pod.?securityContext.?seccompProfile] + variables.containers.map(c, c.?securityContext.?seccompProfile))
        .all(p, !p.hasValue() || p.value().type == "RuntimeDefault" ||
        (p.value().type == "Localhost" && p.?localhostProfile.orValue("") in {{ toJson .Values.global.seccomp.allowed }}))
      message: The seccomp profile is not allowed for sandboxes. Remove seccompProfile, or have an operator add it to global.seccomp.allowed.
    - expression: >-
        (variables.runtimeClass in {{ toJson $isolating }} && namespaceObject.metadata.?labels[?"paddock.dev/allow-privileged"].orValue("") == "true") ||
        variables.containers.all(c, !c.?securityContext.?privileged.orValue(false) && c.?securityContext.?procMount.orValue("") != "Unmasked" &&
        c.?securityContext.?capabilities.?add.orValue([]).all(name, name in ["AUDIT_WRITE", "CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "KILL",
        "MKNOD", "NET_BIND_SERVICE", "SETFCAP", "SETGID", "SETPCAP", "SETUID", "SYS_CHROOT"])) &&
        ([variables.pod.?securityContext] + variables.containers.map(c, c.?securityContext)).all(s,
        s.?appArmorProfile.?type.orValue("") != "Unconfined" && s.?seLinuxOptions.?type.orValue("") in ["", "container_t"] &&
        s.?seLinuxOptions.?user.orValue("") == "" && s.?seLinuxOptions.?role.orValue("") == "")
      messageExpression: >-
        "A container is privileged, unmasks /proc, adds powerful capabilities or leaves AppArmor or SELinux. That needs gVisor or Kata, and an operator to run: kubectl label namespace "
        + request.namespace + " paddock.dev/allow-privileged=true"
---
{{ include "paddock.admissionBinding" (dict "root" . "name" "paddock-pods") }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: paddock-templates
  labels:
    {{- include "paddock.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [extensions.agents.x-k8s.io], apiVersions: ["*"], operations: [CREATE, UPDATE], resources: [sandboxtemplates]}
  matchConditions:
    - name: new-or-changed
      expression: >-
        oldObject == null || object.spec != oldObject.spec ||
        object.metadata.?annotations[?"paddock.dev/policy"] != oldObject.metadata.?annotations[?"paddock.dev/policy"]
  variables:
    - name: unmanaged
      expression: object.spec.?networkPolicyManagement.orValue("") == "Unmanaged"
  validations:
    - expression: >-
        object.metadata.?annotations[?"paddock.dev/policy"].orValue("") == "" || !(has(object.spec.networkPolicy) || variables.unmanaged)
      message: >-
        The template has the annotation paddock.dev/policy and also its own networkPolicy or Unmanaged. Only one can apply: remove the other.
    - expression: >-
        !variables.unmanaged || namespaceObject.metadata.?labels[?"paddock.dev/allow-unmanaged-network"].orValue("") == "true"
      messageExpression: >-
        "networkPolicyManagement: Unmanaged leaves sandboxes unfenced. Set it to Managed, or have an operator run: kubectl label namespace "
        + request.namespace + " paddock.dev/allow-unmanaged-network=true"
---
{{ include "paddock.admissionBinding" (dict "root" . "name" "paddock-templates") }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: paddock-claims
  labels:
    {{- include "paddock.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [extensions.agents.x-k8s.io], apiVersions: ["*"], operations: [CREATE, UPDATE], resources: [sandboxclaims]}
  matchConditions:
    # Most claims have nothing to check, and stop here.
    - name: new-or-changed-with-metadata
      expression: >-
        (has(object.spec.additionalPodMetadata) || object.metadata.?annotations[?"paddock.dev/policy"].hasValue()) &&
        (oldObject == null || object.spec != oldObject.spec)
  variables:
    - name: reservedKeys
      expression: >-
        (object.spec.?additionalPodMetadata.?labels.orValue({}).map(key, key) + object.spec.?additionalPodMetadata.?annotations.orValue({}).map(key, key))
        .filter(key, {{ include "paddock.reservedKey" . }})
  validations:
    - expression: size(variables.reservedKeys) == 0
      messageExpression: >-
        "The pod key " + variables.reservedKeys[0] + " is reserved. Remove it from additionalPodMetadata."
    - expression: >-
        !object.metadata.?annotations[?"paddock.dev/policy"].hasValue()
      message: A claim cannot choose its policy. Remove the annotation paddock.dev/policy, and claim from a pool whose template has it.
---
{{ include "paddock.admissionBinding" (dict "root" . "name" "paddock-claims") }}
{{- end }}
