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
    spec:
      {{- include "paddock.pod" . | nindent 6 }}
      # Longer than --drain-delay and --drain-timeout together.
      terminationGracePeriodSeconds: 135
      containers:
        - {{ include "paddock.container" . | nindent 10 | trim }}
            {{- with .Values.upstream.proxySecret }}
            - {name: PADDOCK_UPSTREAM_PROXY, valueFrom: {secretKeyRef: {name: {{ quote . }}, key: url}}}
            {{- end }}
          args:
            - {{ printf "--namespace=%s" .Release.Namespace | quote }}
            {{- if .Values.upstream.caConfigMap }}
            - --upstream-authorities=/etc/paddock/upstream/ca.crt
            {{- end }}
            - {{ printf "--cluster-domain=%s" .Values.global.clusterDomain | quote }}
            - --max-connections-per-sandbox={{ int .Values.maxConnectionsPerSandbox }}
          ports:
            - {name: proxy, containerPort: 3128}
            - {name: dns, containerPort: 5353, protocol: UDP}
            - {name: dns-tcp, containerPort: 5353, protocol: TCP}
            - {name: check, containerPort: 8090}
            - {name: canary, containerPort: 61999}
            - {name: tally, containerPort: 8091}
            - {name: metrics, containerPort: 8081}
      {{- with .Values.upstream.caConfigMap }}
          volumeMounts:
            - {name: upstream, mountPath: /etc/paddock/upstream, readOnly: true}
      volumes:
        - {name: upstream, configMap: {name: {{ quote . }}}}
      {{- end }}
---
# Sandboxes are given this Service's address when they start, so deleting it cuts them off.
apiVersion: v1
kind: Service
metadata:
  {{- include "paddock.metadata" . | nindent 2 }}
spec:
  selector:
    {{- include "paddock.selector" . | nindent 4 }}
  ports:
    - {name: proxy, port: 3128, targetPort: 3128}
    - {name: dns, port: 53, targetPort: 5353, protocol: UDP}
    - {name: dns-tcp, port: 53, targetPort: 5353, protocol: TCP}
    - {name: check, port: 8090, targetPort: 8090}
    - {name: canary, port: 61999, targetPort: 61999}
---
{{ include "paddock.disruptionBudget" . }}
