{{/* What the installer's two kinds of pod share. */}}
{{- define "paddock.installer.pod" -}}
enableServiceLinks: false
priorityClassName: {{ .Values.global.priorityClassName | default "paddock-system" | quote }}
{{- include "paddock.pullSecrets" . }}
tolerations: [{operator: Exists}]
containers:
  - name: installer
    image: {{ include "paddock.image" (list . "installer") | quote }}
    imagePullPolicy: {{ .Values.global.images.pullPolicy }}
    terminationMessagePolicy: FallbackToLogsOnError
    resources:
      requests: {cpu: 10m, memory: 32Mi}
      limits: {memory: 512Mi}
    readinessProbe:
      httpGet: {path: /readyz, port: 8081}
      periodSeconds: 3
      timeoutSeconds: 5
{{- end }}

{{- with .Values.global.installer }}
{{- if .nodeSelector }}
{{- /* The helpers name things after the chart that calls them. */}}
{{- $part := dict "Chart" (dict "Name" "installer" "AppVersion" $.Chart.AppVersion) "Release" $.Release "Values" (dict "global" $.Values.global) }}
{{- $proof := merge (dict "Chart" (dict "Name" "installer-proof" "AppVersion" $.Chart.AppVersion)) (omit $part "Chart") }}
{{- $handler := $.Values.isolation.runtimeClasses.gvisor.handler | default "runsc" }}
{{- $state := clean $.Values.node.stateDir }}
{{- $runscRoot := clean $.Values.node.runscRoot }}
{{- $selector := list }}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  {{- include "paddock.metadata" $part | nindent 2 }}
spec:
  revisionHistoryLimit: 3
  selector:
    matchLabels:
      {{- include "paddock.selector" $part | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "paddock.selector" $part | nindent 8 }}
    spec:
      serviceAccountName: paddock-installer
      # It works on the node's own files and systemd, which it reaches through the node's first process.
      hostPID: true
      nodeSelector: {kubernetes.io/os: linux}
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions:
                  {{- range $key, $value := .nodeSelector }}
                  {{- $selector = append $selector (printf "%s=%s" $key $value) }}
                  - {key: {{ quote $key }}, operator: In, values: [{{ quote $value }}]}
                  {{- end }}
              # A node that is no longer selected keeps its installer until that has taken gVisor off again.
              - matchExpressions: [{key: paddock.dev/installer, operator: Exists}]
      volumes:
        - {name: state, hostPath: {path: {{ quote $state }}, type: DirectoryOrCreate}}
        - {name: runsc-root, hostPath: {path: {{ quote $runscRoot }}, type: DirectoryOrCreate}}
      {{- include "paddock.installer.pod" $part | nindent 6 }}
          securityContext: {privileged: true, runAsUser: 0, runAsGroup: 0}
          env:
            - {name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
          args:
            - --node=$(NODE_NAME)
            - --namespace={{ $.Release.Namespace }}
            - {{ join "," $selector | printf "--selector=%s" | quote }}
            - --memory-sleep={{ include "paddock.memorySleep" $ | default "false" }}
            - --handler={{ $handler }}
            - {{ printf "--state-dir=%s" $state | quote }}
            - {{ printf "--runsc-root=%s" $runscRoot | quote }}
            - {{ replace "$" "$$" .runtimeOptions | printf "--runtime-options=%s" | quote }}
            {{- range $name, $value := .runscFlags }}
            - {{ printf "--runsc-flag=%s=%s" $name $value | replace "$" "$$" | quote }}
            {{- end }}
            - {{ printf "--containerd-config=%s" .containerd.config | quote }}
            - {{ printf "--containerd-socket=%s" .containerd.socket | quote }}
            - --containerd-unit={{ .containerd.unit }}
          volumeMounts:
            - {name: state, mountPath: {{ quote $state }}}
            - {name: runsc-root, mountPath: {{ quote $runscRoot }}, readOnly: true}
---
# The class gvisor takes only nodes that are proven already.
apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata:
  {{- include "paddock.clusterMetadata" $proof | nindent 2 }}
handler: {{ $handler }}
---
# An installer asks for this pod by its node's label. It is Ready only inside gVisor.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  {{- include "paddock.metadata" $proof | nindent 2 }}
spec:
  revisionHistoryLimit: 3
  selector:
    matchLabels:
      {{- include "paddock.selector" $proof | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "paddock.selector" $proof | nindent 8 }}
    spec:
      runtimeClassName: paddock-installer-proof
      nodeSelector: {paddock.dev/installer: proving}
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 1
      {{- include "paddock.installer.pod" $proof | nindent 6 }}
          args: [prove]
          securityContext:
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
{{- end }}
{{- end }}
