apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "paddock.metadata" . | nindent 2 }}
spec:
  {{- include "paddock.rollout" . | nindent 2 }}
  template:
    metadata:
      {{- include "paddock.podAnnotations" . | nindent 6 }}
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
            {{- include "paddock.tracing" . | nindent 12 }}
          args:
            - --namespace={{ .Release.Namespace }}
            - --cluster-domain={{ .Values.global.clusterDomain }}
            - --network-mode={{ .Values.global.network.mode }}
            - --drain-timeout={{ int .Values.drainSeconds }}s
            {{- with .Values.pathPrefix }}
            - {{ printf "--path-prefix=%s" . | quote }}
            {{- end }}
            {{- with .Values.previews.domain }}
            - --preview-domain={{ . }}
            {{- end }}
            {{- range .Values.trustedGateways }}
            - --trusted-gateway={{ . }}
            {{- end }}
            {{- if .Values.global.builds.registry }}
            - --builder-url=http://paddock-builder.{{ .Release.Namespace }}.svc:8080
            {{- end }}
            - --volume-size={{ .Values.volumes.size }}
            - --volume-class={{ .Values.volumes.storageClass }}
            - --volume-shared={{ .Values.volumes.shared }}
            - --wake-timeout={{ int .Values.wakeSeconds }}s
            - --max-requests={{ int .Values.maxRequests }}
            - --max-requests-per-sandbox={{ int .Values.maxRequestsPerSandbox }}
            {{- if .Values.tls.secretName }}
            - --tls-dir=/etc/paddock/tls
            {{- end }}
          ports:
            - {name: http, containerPort: 8080}
            - {name: metrics, containerPort: 8081}
            - {name: https, containerPort: 8443}
      {{- include "paddock.certificates" . | nindent 6 }}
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
    - {name: https, port: 8443, targetPort: 8443}
---
{{ include "paddock.disruptionBudget" . }}
