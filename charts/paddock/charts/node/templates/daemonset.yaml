{{- $seccomp := .Values.global.seccomp.enabled }}
{{- $saves := include "paddock.node.saves" . }}
{{- $memory := not (empty (include "paddock.memorySleep" .)) }}
{{- $store := .Values.snapshots.store }}
{{- $detection := .Values.detection }}
{{- $watch := or $detection.gvisor (include "paddock.installerDetects" .) }}
{{- $runsc := or $memory $watch }}
{{- $state := or $saves (and $watch .Values.global.installer.nodeSelector) }}
{{- $inCluster := include "paddock.node.watchesCluster" . }}
{{- $rules := and $watch $detection.rules }}
{{- $profiles := (.Files.Glob "files/seccomp/*.json").AsConfig }}
{{- if $seccomp }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "paddock.metadata" . | nindent 2 }}
data:
  {{- $profiles | nindent 2 }}
---
{{- end }}
{{- if $rules }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: paddock-node-rules
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "paddock.labels" . | nindent 4 }}
data:
  rules.yaml: {{ toYaml $rules | quote }}
---
{{- end }}
{{- if or $seccomp $inCluster }}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  {{- include "paddock.metadata" . | nindent 2 }}
spec:
  revisionHistoryLimit: 3
  # The profiles stay on a node while its pod is replaced.
  updateStrategy:
    rollingUpdate: {maxUnavailable: 25%}
  selector:
    matchLabels:
      {{- include "paddock.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "paddock.selector" . | nindent 8 }}
      annotations:
        # A finished rollout then means that every node has these profiles.
        checksum/seccomp: {{ sha256sum $profiles | quote }}
        {{- if $rules }}
        checksum/rules: {{ toYaml $rules | sha256sum | quote }}
        {{- end }}
        {{- with .Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      {{- if $inCluster }}
      serviceAccountName: paddock-node
      {{- else }}
      automountServiceAccountToken: false
      {{- end }}
      enableServiceLinks: false
      securityContext:
        # Root owns the kubelet's and runsc's folders, so using them needs no capability.
        runAsUser: 0
        runAsGroup: 0
        seccompProfile: {type: RuntimeDefault}
      {{- include "paddock.placement" . | nindent 6 }}
      {{- if $memory }}
      initContainers:
        - name: wrapper
          image: {{ include "paddock.image" (list . "wrapper") | quote }}
          imagePullPolicy: {{ .Values.global.images.pullPolicy }}
          args: [paddock-install, /host/state]
          terminationMessagePolicy: FallbackToLogsOnError
          resources:
            limits: {memory: 64Mi}
            requests: {cpu: 5m, memory: 16Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: state, mountPath: /host/state}
      {{- end }}
      containers:
        {{- $container := include "paddock.container" . }}
        {{- if $memory }}
        {{- /* The files in a sandbox's emptyDirs belong to its own users. */}}
        {{- $container = replace "{drop: [ALL]}" "{drop: [ALL], add: [DAC_OVERRIDE]}" $container }}
        {{- end }}
        - {{ $container | nindent 10 | trim }}
            - {name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
            - {name: POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
            {{- with $store.role }}
            - {name: AWS_ROLE_ARN, value: {{ quote . }}}
            - {name: AWS_WEB_IDENTITY_TOKEN_FILE, value: /var/run/secrets/store/token}
            - {name: AWS_REGION, value: {{ quote $store.region }}}
            {{- end }}
          args:
            - --node=$(NODE_NAME)
            - --seccomp={{ $seccomp }}
            {{- if $runsc }}
            - {{ clean .Values.runscRoot | printf "--runsc-root=%s" | quote }}
            {{- end }}
            {{- if $watch }}
            - --watch-gvisor
            {{- end }}
            {{- if $rules }}
            - --rules=/etc/paddock/rules/rules.yaml
            {{- end }}
            {{- if $saves }}
            - --file-sleep={{ .Values.global.sleep.files }}
            - --memory-sleep={{ $memory }}
            - --namespace={{ .Release.Namespace }}
            - --address=$(POD_IP)
            - --snapshot-max-size={{ .Values.snapshots.maxSize }}
            - --snapshot-max-per-namespace={{ .Values.snapshots.maxPerNamespace }}
            - --snapshot-min-free-percent={{ int .Values.snapshots.minFreePercent }}
            {{- end }}
            {{- if $store.endpoint }}
            - {{ printf "--store-endpoint=%s" $store.endpoint | quote }}
            - --store-bucket={{ $store.bucket }}
            - --store-prefix={{ $store.prefix }}
            - --store-region={{ $store.region }}
            - {{ printf "--store-sts-endpoint=%s" $store.stsEndpoint | quote }}
            {{- end }}
            {{- if $detection.falcoHTTP }}
            - --falco-address=:8443
            - --falco-host=paddock-node-falco.{{ .Release.Namespace }}.svc
            {{- end }}
            {{- with $detection.falcoSocket }}
            - {{ base . | printf "--falco-socket=/host/falco/%s" | quote }}
            {{- end }}
          ports:
            - {name: metrics, containerPort: 8081}
          volumeMounts:
            {{- if $seccomp }}
            - {name: profiles, mountPath: /etc/paddock/seccomp, readOnly: true}
            - {name: host-seccomp, mountPath: /host/seccomp}
            {{- end }}
            {{- if $state }}
            - {name: state, mountPath: /host/state}
            {{- end }}
            {{- if $memory }}
            # An emptyDir in memory is a mount of its own, which comes later.
            - {name: pods, mountPath: /host/pods, readOnly: true, mountPropagation: HostToContainer}
            {{- end }}
            {{- if $rules }}
            - {name: rules, mountPath: /etc/paddock/rules, readOnly: true}
            {{- end }}
            {{- if $detection.falcoHTTP }}
            - {name: falco-credential, mountPath: /host/falco-credential}
            {{- end }}
            {{- if $detection.falcoSocket }}
            - {name: falco-socket, mountPath: /host/falco, readOnly: true}
            {{- end }}
            {{- if $runsc }}
            - {name: runsc, mountPath: /host/runsc, readOnly: true}
            - {name: runsc-root, mountPath: {{ clean .Values.runscRoot | quote }}}
            {{- end }}
            {{- if $store.endpoint }}
            - {name: store, mountPath: /etc/paddock/store, readOnly: true}
            {{- end }}
            {{- if $store.role }}
            - {name: store-token, mountPath: /var/run/secrets/store, readOnly: true}
            {{- end }}
      volumes:
        {{- if $seccomp }}
        - name: profiles
          configMap: {name: paddock-{{ .Chart.Name }}}
        - name: host-seccomp
          hostPath:
            path: {{ printf "%s/seccomp/paddock" .Values.kubeletRoot | clean | quote }}
            type: DirectoryOrCreate
        {{- end }}
        {{- if $state }}
        - {name: state, hostPath: {path: {{ clean .Values.stateDir | quote }}, type: DirectoryOrCreate}}
        {{- end }}
        {{- if $memory }}
        - {name: pods, hostPath: {path: {{ printf "%s/pods" .Values.kubeletRoot | clean | quote }}, type: Directory}}
        {{- end }}
        {{- if $rules }}
        - {name: rules, configMap: {name: paddock-node-rules}}
        {{- end }}
        {{- if $detection.falcoHTTP }}
        - {name: falco-credential, hostPath: {path: /run/paddock/falco, type: DirectoryOrCreate}}
        {{- end }}
        {{- with $detection.falcoSocket }}
        - {name: falco-socket, hostPath: {path: {{ dir . | quote }}, type: DirectoryOrCreate}}
        {{- end }}
        {{- if $runsc }}
        - {name: runsc, hostPath: {path: {{ clean .Values.runscDir | quote }}, type: DirectoryOrCreate}}
        - {name: runsc-root, hostPath: {path: {{ clean .Values.runscRoot | quote }}, type: DirectoryOrCreate}}
        {{- end }}
        {{- if $store.endpoint }}
        - {name: store, secret: {secretName: {{ quote $store.secretName }}}}
        {{- end }}
        {{- if $store.role }}
        - {name: store-token, projected: {sources: [{serviceAccountToken: {audience: sts.amazonaws.com, path: token}}]}}
        {{- end }}
---
{{- /* For the ServiceMonitor. It comes and goes with the agent, so that kustomize's components need not know of each other. */}}
apiVersion: v1
kind: Service
metadata:
  name: paddock-node-metrics
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "paddock.labels" . | nindent 4 }}
    paddock.dev/metrics: "true"
spec:
  clusterIP: None
  selector:
    {{- include "paddock.selector" . | nindent 4 }}
  ports:
    - {name: metrics, port: 8081, targetPort: metrics}
{{- end }}
