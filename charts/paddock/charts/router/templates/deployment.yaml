apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "paddock.metadata" . | nindent 2 }}
spec:
  {{- include "paddock.rollout" . | nindent 2 }}
  template:
    metadata:
      labels:
        {{- include "paddock.selector" . | nindent 8 }}
        # Network policies written for agent-sandbox find the router by one of these.
        app: sandbox-router
        app.kubernetes.io/name: sandbox-router
    spec:
      {{- include "paddock.pod" . | nindent 6 }}
      terminationGracePeriodSeconds: {{ add .Values.drainSeconds 15 }}
      containers:
        - {{ include "paddock.container" . | nindent 10 | trim }}
          args:
            - --namespace={{ .Release.Namespace }}
            - --drain-timeout={{ int .Values.drainSeconds }}s
            {{- with .Values.pathPrefix }}
            - {{ printf "--path-prefix=%s" . | quote }}
            {{- end }}
            {{- range .Values.trustedGateways }}
            {{- if not (regexMatch "^[a-z0-9]([-a-z0-9]*[a-z0-9])?/[a-z0-9]([-.a-z0-9]*[a-z0-9])?$" (toString .)) }}
            {{- fail (printf "router.trustedGateways: write %v as namespace/service-account" .) }}
            {{- end }}
            - --trusted-gateway={{ . }}
            {{- end }}
            {{- with .Values.maxRequests }}
            - --max-requests={{ int . }}
            {{- end }}
            {{- with .Values.maxRequestsPerSandbox }}
            - --max-requests-per-sandbox={{ int . }}
            {{- end }}
          ports:
            - {name: http, containerPort: 8080}
            - {name: metrics, containerPort: 8081}
---
# The agent-sandbox SDKs look for this name and port.
apiVersion: v1
kind: Service
metadata:
  name: sandbox-router-svc
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "paddock.labels" . | nindent 4 }}
    {{- include "paddock.selector" . | nindent 4 }}
spec:
  selector:
    {{- include "paddock.selector" . | nindent 4 }}
  ports:
    - {name: http, port: 8080, targetPort: 8080}
---
{{ include "paddock.disruptionBudget" . }}
