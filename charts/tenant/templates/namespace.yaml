apiVersion: v1
kind: Namespace
metadata:
  name: agent-{{ .Values.name }}
  labels:
    {{- include "tenant.labels" . | nindent 4 }}
    {{- $level := ternary "baseline" "restricted" (or .Values.templates.sudo .Values.allowRoot) }}
    {{- if .Values.allowRoot }}
    paddock.dev/allow-root: "true"
    {{- end }}
    pod-security.kubernetes.io/enforce: {{ $level }}
    pod-security.kubernetes.io/warn: {{ $level }}
    # Its pods have no token, so the router knows them by their address.
    paddock.dev/router-pod-identity: "true"
