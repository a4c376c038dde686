{{- /* `helm test` uses the starter pool as a client would, with nothing but the client role. */}}
{{- define "paddock.testMetadata" -}}
name: paddock-test
namespace: {{ .Values.starter.namespace | quote }}
labels:
  {{- include "paddock.labels" . | nindent 2 }}
annotations:
  helm.sh/hook: test
  helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
{{- end }}

{{- if and .Values.starter.enabled .Values.controller.enabled .Values.router.enabled }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "paddock.testMetadata" . | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "paddock.testMetadata" . | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: agent-sandbox-router-client}
subjects:
  - {kind: ServiceAccount, name: paddock-test, namespace: {{ .Values.starter.namespace | quote }}}
---
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "paddock.testMetadata" . | nindent 2 }}
    helm.sh/hook-weight: "1"
spec:
  backoffLimit: 0
  ttlSecondsAfterFinished: 3600
  template:
    spec:
      restartPolicy: Never
      serviceAccountName: paddock-test
      {{- include "paddock.pullSecrets" . | nindent 6 }}
      nodeSelector: {kubernetes.io/os: linux}
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: client
          image: {{ include "paddock.image" (list . "cli") | quote }}
          imagePullPolicy: {{ .Values.global.images.pullPolicy }}
          args: [run, "--router-namespace={{ .Release.Namespace }}", --pool=python-sandbox-pool, --, echo, hello]
          resources:
            requests: {cpu: 10m, memory: 32Mi}
            limits: {memory: 128Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts: [{name: router-token, mountPath: /var/run/secrets/paddock.dev, readOnly: true}]
      volumes:
        - name: router-token
          projected:
            sources: [{serviceAccountToken: {audience: paddock.dev/router, expirationSeconds: 600, path: token}}]
{{- end }}
