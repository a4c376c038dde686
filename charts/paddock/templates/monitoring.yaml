{{- define "paddock.monitoringMetadata" -}}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- merge (dict) .Values.monitoring.labels (include "paddock.labels" . | fromYaml) | toYaml | nindent 2 }}
{{- end }}

{{- if .Values.monitoring.serviceMonitor }}
{{- range $part := list "controller" "router" "egress" }}
{{- if (get $.Values $part).enabled }}
---
apiVersion: v1
kind: Service
metadata:
  name: paddock-{{ $part }}-metrics
  {{- include "paddock.monitoringMetadata" $ | nindent 2 }}
    paddock.dev/metrics: "true"
spec:
  clusterIP: None
  selector:
    paddock.dev/component: {{ $part }}
  ports:
    - {name: metrics, port: {{ ternary 8082 8081 (eq $part "controller") }}, targetPort: metrics}
{{- end }}
{{- end }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: paddock
  {{- include "paddock.monitoringMetadata" . | nindent 2 }}
spec:
  selector:
    matchLabels:
      paddock.dev/metrics: "true"
  endpoints:
    - port: metrics
      metricRelabelings:
        # This one has series for every sandbox.
        - {action: drop, sourceLabels: [__name__], regex: paddock_egress_sandbox_decisions_total}
{{- end }}

{{- if .Values.monitoring.alerts }}
{{- $groups := list }}
{{- range (.Files.Get "files/monitoring/alerts.yaml" | fromYaml).groups }}
{{- if or (eq .name "paddock-detection") (get $.Values (trimPrefix "paddock-" .name)).enabled }}{{ $groups = append $groups . }}{{ end }}
{{- end }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: paddock
  {{- include "paddock.monitoringMetadata" . | nindent 2 }}
spec:
  groups:
    {{- toYaml $groups | nindent 4 }}
{{- end }}

{{- if .Values.monitoring.dashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: paddock-dashboard
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- merge (dict) .Values.monitoring.labels (include "paddock.labels" . | fromYaml) (dict "grafana_dashboard" "1") | toYaml | nindent 4 }}
data:
  paddock.json: |
    {{- .Files.Get "files/monitoring/dashboard.json" | trim | nindent 4 }}
{{- end }}
