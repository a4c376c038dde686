{{- define "paddock.routeMetadata" -}}
name: paddock-router
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "paddock.labels" . | nindent 2 }}
{{- end }}

{{- /* The API server's defaults are spelled out, or Argo CD would report them as drift. */}}
{{- define "paddock.route" -}}
{{- $route := .root.Values.httproute -}}
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata:
  name: {{ .name }}
  namespace: {{ .root.Release.Namespace | quote }}
  labels:
    {{- include "paddock.labels" .root | nindent 4 }}
spec:
  parentRefs:
    - group: gateway.networking.k8s.io
      kind: Gateway
      name: {{ $route.parentRef.name | quote }}
      namespace: {{ $route.parentRef.namespace | default .root.Release.Namespace | quote }}
      {{- with .sectionName | default $route.parentRef.sectionName }}
      sectionName: {{ quote . }}
      {{- end }}
  {{- with .hostname }}
  hostnames: [{{ quote . }}]
  {{- end }}
  rules:
    - matches: [{path: {type: PathPrefix, value: /}}]
      backendRefs: [{group: "", kind: Service, name: sandbox-router-svc, port: {{ ternary 8443 8080 $route.backendTLS }}, weight: 1}]
      {{- if $route.timeouts }}
      # Commands and streams outlast a gateway's usual limit. The router has its own.
      timeouts: {request: 0s}
      {{- end }}
{{- end }}

{{- if .Values.httproute.parentRef.name }}
{{ include "paddock.route" (dict "root" . "name" "paddock-router" "hostname" .Values.httproute.hostname) }}
{{- with .Values.router.previews }}
{{- if .domain }}
{{- $wildcard := printf "*.%s" (first (splitList ":" .domain)) }}
---
{{ include "paddock.route" (dict "root" $ "name" "paddock-previews" "hostname" $wildcard "sectionName" .sectionName) }}
{{- end }}
{{- end }}
{{- if .Values.httproute.backendTLS }}
---
apiVersion: gateway.networking.k8s.io/v1
kind: BackendTLSPolicy
metadata:
  {{- include "paddock.routeMetadata" . | nindent 2 }}
spec:
  targetRefs: [{group: "", kind: Service, name: sandbox-router-svc, sectionName: https}]
  validation:
    hostname: router.paddock.internal
    caCertificateRefs: [{group: "", kind: ConfigMap, name: paddock-router-ca}]
{{- end }}
{{- if .Values.httproute.gkePolicies }}
---
# By default GKE asks for /, which the router refuses.
apiVersion: networking.gke.io/v1
kind: HealthCheckPolicy
metadata:
  {{- include "paddock.routeMetadata" . | nindent 2 }}
spec:
  targetRef: {group: "", kind: Service, name: sandbox-router-svc}
  default:
    config:
      type: HTTP
      httpHealthCheck: {portSpecification: USE_FIXED_PORT, port: 8081, requestPath: /readyz}
---
apiVersion: networking.gke.io/v1
kind: GCPBackendPolicy
metadata:
  {{- include "paddock.routeMetadata" . | nindent 2 }}
spec:
  targetRef: {group: "", kind: Service, name: sandbox-router-svc}
  default:
    timeoutSec: 86400
{{- end }}
{{- end }}
