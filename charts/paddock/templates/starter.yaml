{{- /*
Helm cannot create an object in the same step as its CRD. So while the cluster lacks
the CRD, these objects are hooks, marked as the release's for the next upgrade to adopt.
Only a real cluster lists kinds, so `helm template` renders no hooks.
*/}}
{{- define "paddock.starterMetadata" -}}
namespace: {{ .Values.starter.namespace | quote }}
labels:
  {{- include "paddock.labels" . | nindent 2 }}
annotations:
  argocd.argoproj.io/sync-options: SkipDryRunOnMissingResource=true
  {{- $served := .Capabilities.APIVersions }}
  {{- if and .Values.starter.hooks ($served.Has "v1/Namespace") (not ($served.Has "extensions.agents.x-k8s.io/v1beta1")) }}
  helm.sh/hook: post-install,post-upgrade,post-rollback
  meta.helm.sh/release-name: {{ .Release.Name | quote }}
  meta.helm.sh/release-namespace: {{ .Release.Namespace | quote }}
  {{- end }}
{{- end }}

{{- if .Values.starter.enabled }}
apiVersion: v1
kind: Namespace
metadata:
  name: {{ .Values.starter.namespace | quote }}
  labels:
    {{- include "paddock.labels" . | nindent 4 }}
    pod-security.kubernetes.io/enforce: {{ ternary "baseline" "restricted" (or .Values.templates.sudo (not (empty .Values.global.builds.registry))) }}
    {{- if .Values.global.builds.registry }}
    paddock.dev/allow-root: "true"
    {{- end }}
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
    paddock.dev/entrypoint: skip
spec:
  podTemplate:
    {{- tpl (.Files.Get "files/starter-pod.yaml") . | fromYaml | toYaml | nindent 4 }}
---
apiVersion: extensions.agents.x-k8s.io/v1beta1
kind: SandboxWarmPool
metadata:
  name: python-sandbox-pool
  {{- include "paddock.starterMetadata" . | nindent 2 }}
    paddock.dev/max-replicas: {{ int .Values.starter.maxReplicas | quote }}
spec:
  replicas: {{ int .Values.starter.replicas }}
  sandboxTemplateRef: {name: python-sandbox-template}
  updateStrategy: {type: Recreate}
{{- end }}
