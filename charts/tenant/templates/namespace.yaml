apiVersion: v1
kind: Namespace
metadata:
  name: agent-{{ .Values.name }}
  labels:
    {{- include "tenant.labels" . | nindent 4 }}
    {{- $level := ternary "baseline" "restricted" .Values.templates.sudo }}
    pod-security.kubernetes.io/enforce: {{ $level }}
    pod-security.kubernetes.io/warn: {{ $level }}
    # Its pods have no token, so the router knows them by their address.
    paddock.dev/router-pod-identity: "true"
