{{- if .Values.global.builds.registry }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "paddock.metadata" . | nindent 2 }}
spec:
  # Two would run the same builds. The next one carries on from each build's last finished step.
  replicas: 1
  strategy: {type: Recreate}
  revisionHistoryLimit: 3
  selector:
    matchLabels:
      {{- include "paddock.selector" . | nindent 6 }}
  template:
    metadata:
      {{- include "paddock.podAnnotations" . | nindent 6 }}
      labels:
        {{- include "paddock.selector" . | nindent 8 }}
    spec:
      {{- include "paddock.pod" . | nindent 6 }}
      containers:
        - {{ include "paddock.container" . | nindent 10 | trim }}
            - {name: DOCKER_CONFIG, value: /etc/paddock/registry}
          args:
            - --namespace={{ .Release.Namespace }}
            - --registry={{ .Values.global.builds.registry }}
            - --base-registries={{ join "," .Values.baseRegistries }}
            {{- if .Values.caConfigMap }}
            - --ca-file=/etc/paddock/authority/ca.crt
            {{- end }}
            - --concurrent={{ int .Values.concurrent }}
            - --max-time={{ .Values.limits.time }}
            - --max-cpu={{ .Values.limits.cpu }}
            - --max-memory={{ .Values.limits.memory }}
            - --max-disk={{ .Values.limits.disk }}
            - --max-upload={{ .Values.limits.upload }}
          ports:
            - {name: uploads, containerPort: 8080}
          volumeMounts:
            {{- if .Values.secretName }}
            - {name: registry, mountPath: /etc/paddock/registry, readOnly: true}
            {{- end }}
            {{- if .Values.caConfigMap }}
            - {name: authority, mountPath: /etc/paddock/authority, readOnly: true}
            {{- end }}
      volumes:
        {{- with .Values.secretName }}
        - {name: registry, secret: {secretName: {{ quote . }}, items: [{key: .dockerconfigjson, path: config.json}]}}
        {{- end }}
        {{- with .Values.caConfigMap }}
        - {name: authority, configMap: {name: {{ quote . }}}}
        {{- end }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "paddock.metadata" . | nindent 2 }}
spec:
  selector:
    {{- include "paddock.selector" . | nindent 4 }}
  ports:
    - {name: uploads, port: 8080, targetPort: 8080}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "paddock.metadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "paddock.selector" . | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 8080, protocol: TCP}]
      from: [{podSelector: {matchLabels: {paddock.dev/component: router}}}]
{{- end }}
