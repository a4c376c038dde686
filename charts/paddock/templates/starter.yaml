{{- /*
Helm cannot create an object in the same step as its CRD. So while the cluster lacks
the CRD, these objects are hooks, marked as the release's for the next upgrade to adopt.
*/}}
{{- define "paddock.starterMetadata" -}}
namespace: {{ .Values.starter.namespace | quote }}
labels:
  {{- include "paddock.labels" . | nindent 2 }}
annotations:
  argocd.argoproj.io/sync-options: SkipDryRunOnMissingResource=true
  {{- if not (.Capabilities.APIVersions.Has "extensions.agents.x-k8s.io/v1beta1") }}
  helm.sh/hook: post-install,post-upgrade
  meta.helm.sh/release-name: {{ .Release.Name | quote }}
  meta.helm.sh/release-namespace: {{ .Release.Namespace | quote }}
  {{- end }}
{{- end }}

{{- if .Values.starter.enabled }}
{{- if eq .Values.starter.namespace .Release.Namespace }}
{{- fail "starter.namespace is the release's namespace: give sandboxes a namespace of their own" }}
{{- end }}
apiVersion: v1
kind: Namespace
metadata:
  name: {{ .Values.starter.namespace | quote }}
  labels:
    {{- include "paddock.labels" . | nindent 4 }}
    pod-security.kubernetes.io/enforce: restricted
    # The agent-sandbox SDKs send no credentials, so they need one of these.
    paddock.dev/router-pod-identity: "true"
    paddock.dev/router-port-forward: "true"
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Delete=false,Prune=false
---
apiVersion: extensions.agents.x-k8s.io/v1beta1
kind: SandboxTemplate
metadata:
  name: python-sandbox-template
  {{- include "paddock.starterMetadata" . | nindent 2 }}
    paddock.dev/guest: inject
spec:
  podTemplate:
    spec:
      terminationGracePeriodSeconds: 5
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        fsGroup: 1000
      containers:
        - name: python
          image: {{ .Values.starter.image | quote }}
          workingDir: /workspace
          env:
            - {name: HOME, value: /workspace}
            - {name: PYTHONUNBUFFERED, value: "1"}
          resources:
            requests: {cpu: 10m, memory: 64Mi, ephemeral-storage: 64Mi}
            limits: {cpu: "1", memory: 512Mi, ephemeral-storage: 4Gi}
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: workspace, mountPath: /workspace}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: workspace, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
---
apiVersion: extensions.agents.x-k8s.io/v1beta1
kind: SandboxWarmPool
metadata:
  name: python-sandbox-pool
  {{- include "paddock.starterMetadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.starter.replicas }}
  sandboxTemplateRef: {name: python-sandbox-template}
  updateStrategy: {type: Recreate}
{{- end }}
