{{- /*
These say at `kubectl apply` that a template or Sandbox will not do what it seems to. They refuse nothing: a cluster
can exempt pods from Pod Security, and a namespace's labels can change. A test compares them with the real Pod Security.
*/}}
{{- if .Values.admission }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: paddock-warnings
  labels:
    {{- include "paddock.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [agents.x-k8s.io], apiVersions: ["*"], operations: [CREATE, UPDATE], resources: [sandboxes]}
      - {apiGroups: [extensions.agents.x-k8s.io], apiVersions: ["*"], operations: [CREATE, UPDATE], resources: [sandboxtemplates]}
  matchConditions:
    # The controller's Sandboxes, and forks, are copies of something whose author has been told.
    - name: new-or-changed-and-no-copy
      expression: >-
        request.userInfo.username != {{ printf "system:serviceaccount:%s:paddock-controller" .Release.Namespace | toJson }} &&
        !object.metadata.?annotations[?"paddock.dev/snapshot"].hasValue() &&
        (oldObject == null || object.spec.podTemplate != oldObject.spec.podTemplate ||
        object.metadata.?annotations[?"paddock.dev/guest"] != oldObject.metadata.?annotations[?"paddock.dev/guest"])
  variables:
    - name: pod
      expression: object.spec.podTemplate.spec
    - name: containers
      expression: variables.pod.containers + variables.pod.?initContainers.orValue([])
    - name: onlyGuest
      expression: >-
        object.metadata.?annotations[?"paddock.dev/guest"].orValue("") == "inject" &&
        size(variables.pod.containers) > 0 && size(variables.pod.containers[0].?command.orValue([])) == 0
    - name: level
      expression: namespaceObject.metadata.?labels[?"pod-security.kubernetes.io/enforce"].orValue("")
    - name: contexts
      expression: '[variables.pod.?securityContext] + variables.containers.map(c, c.?securityContext)'
    - name: added
      expression: variables.containers.map(c, c.?securityContext.?capabilities.?add.orValue([]))
    # Each list has the changes that a level asks for. The controller sets the seccomp profile, and paddock-pods refuses
    # what reaches the node.
    - name: forBaseline
      expression: >-
        (variables.containers.all(c, !c.?securityContext.?privileged.orValue(false)) ? [] : ["remove privileged"]) +
        (variables.containers.all(c, c.?securityContext.?procMount.orValue("Default") == "Default") ? [] : ["remove procMount"]) +
        (variables.added.all(names, names.all(name, name in ["AUDIT_WRITE", "CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "KILL", "MKNOD",
        "NET_BIND_SERVICE", "SETFCAP", "SETGID", "SETPCAP", "SETUID", "SYS_CHROOT"])) ? [] : ["add no powerful capabilities"]) +
        (variables.contexts.all(s, s.?appArmorProfile.?type.orValue("") != "Unconfined") ? [] : ["remove appArmorProfile"]) +
        (variables.contexts.all(s, s.?seLinuxOptions.?user.orValue("") == "" && s.?seLinuxOptions.?role.orValue("") == "" &&
        s.?seLinuxOptions.?type.orValue("") in ["", "container_t", "container_init_t", "container_kvm_t", "container_engine_t"])
        ? [] : ["remove seLinuxOptions"]) +
        (variables.pod.?securityContext.?sysctls.orValue([]).all(s, s.name.matches(
        "^(kernel[.]shm_rmid_forced|net[.]ipv4[.](ip_local_port_range|ip_local_reserved_ports|ip_unprivileged_port_start|ping_group_range|tcp_(syncookies|fin_timeout|keepalive_(time|intvl|probes)|rmem|wmem)))$"))
        ? [] : ["remove the unsafe sysctls"])
    - name: forRestricted
      expression: >-
        (variables.pod.?securityContext.?runAsNonRoot.orValue(true) && variables.containers.all(c,
        c.?securityContext.?runAsNonRoot.orValue(variables.pod.?securityContext.?runAsNonRoot.orValue(false))) &&
        variables.contexts.all(s, s.?runAsUser.orValue(1) != 0) ? [] : ["set runAsNonRoot: true and a runAsUser such as 1000"]) +
        (variables.containers.all(c, !c.?securityContext.?allowPrivilegeEscalation.orValue(true))
        ? [] : ["set allowPrivilegeEscalation: false on each container"]) +
        (variables.containers.all(c, "ALL" in c.?securityContext.?capabilities.?drop.orValue([]))
        ? [] : ["set capabilities.drop: [ALL] on each container"]) +
        (variables.added.all(names, names.all(name, name == "NET_BIND_SERVICE")) ? [] : ["add no capability but NET_BIND_SERVICE"])
    - name: changes
      expression: >-
        variables.level == "restricted" ? variables.forBaseline + variables.forRestricted :
        variables.level == "baseline" ? variables.forBaseline : []
  validations:
    - expression: size(variables.changes) == 0
      messageExpression: >-
        "No pod will start, because this namespace enforces the " + variables.level + " Pod Security Standard. In securityContext, " +
        variables.changes.join("; ") + "."
    - expression: >-
        !variables.onlyGuest || size(variables.pod.containers[0].?args.orValue([])) > 0 ||
        object.metadata.?annotations[?"paddock.dev/entrypoint"].orValue("") == "skip"
      message: >-
        The guest replaces the image's ENTRYPOINT and CMD, so neither will run. To run them, put them in the container's command.
        If the sandbox should only take commands, say so with the annotation paddock.dev/entrypoint: skip.
    - expression: '!variables.onlyGuest || size(variables.pod.containers[0].?args.orValue([])) == 0'
      message: >-
        No pod will start, because the container has args but no command, and the guest replaces the image's ENTRYPOINT.
        Put the entrypoint in command.
---
{{ include "paddock.admissionBinding" (dict "root" . "name" "paddock-warnings" "action" "Warn") }}
{{- end }}
