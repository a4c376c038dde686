{{- define "paddock.routeMetadata" -}}
name: paddock-router
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "paddock.labels" . | nindent 2 }}
{{- end }}

{{- if .Values.httproute.parentRef.name }}
{{- $parent := .Values.httproute.parentRef }}
{{- /* The API server's defaults are spelled out, or Argo CD would report them as drift. */}}
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata:
  {{- include "paddock.routeMetadata" . | nindent 2 }}
spec:
  parentRefs:
    - group: gateway.networking.k8s.io
      kind: Gateway
      name: {{ $parent.name | quote }}
      namespace: {{ $parent.namespace | default .Release.Namespace | quote }}
      {{- with $parent.sectionName }}
      sectionName: {{ quote . }}
      {{- end }}
  {{- with .Values.httproute.hostname }}
  hostnames: [{{ quote . }}]
  {{- end }}
  rules:
    - matches: [{path: {type: PathPrefix, value: /}}]
      backendRefs: [{group: "", kind: Service, name: sandbox-router-svc, port: {{ ternary 8443 8080 .Values.httproute.backendTLS }}, weight: 1}]
      {{- if .Values.httproute.timeouts }}
      # Commands and streams outlast a gateway's usual limit. The router has its own.
      timeouts: {request: 0s}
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
