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
        app.kubernetes.io/name: paddock-controller
    spec:
      {{- include "paddock.pod" . | nindent 6 }}
      containers:
        - {{ include "paddock.container" . | nindent 10 | trim }}
            # A variable, so that kustomize can rewrite it with the other images.
            - {name: GUEST_IMAGE, value: {{ include "paddock.image" (list . "guest") | quote }}}
            {{- include "paddock.tracing" . | nindent 12 }}
          args:
            - --namespace={{ .Release.Namespace }}
            - --cluster-domain={{ .Values.global.clusterDomain }}
            - --runtime-class={{ .Values.global.runtime.default }}
            - --runtime-classes={{ range .Values.global.runtime.allowed }}{{ .name }}={{ .kind }},{{ end }}
            - --require-isolation={{ .Values.global.runtime.required }}
            - --seccomp={{ .Values.global.seccomp.enabled }}
            {{- range .Values.global.seccomp.allowed }}
            - {{ printf "--seccomp-allowed=%s" . | quote }}
            {{- end }}
            - --network-mode={{ .Values.global.network.mode }}
            - --fence-check={{ .Values.global.network.fenceCheck }}
            {{- range .Values.global.network.resolvers }}
            - {{ printf "--resolver=%s" . | quote }}
            {{- end }}
            - {{ toJson .Values.defaultPolicy | printf "--default-policy=%s" | quote }}
            - --guest-image=$(GUEST_IMAGE)
            - --guest-delivery={{ .Values.guestDelivery }}
            {{- with .Values.global.images.pullSecrets }}
            - --guest-pull-secrets={{ join "," . }}
            {{- end }}
            - --unique-labels={{ .Values.uniqueLabels }}
            - --claim-label-domains={{ join "," .Values.claimLabelDomains }}
            - --claim-annotation-domains={{ join "," .Values.claimAnnotationDomains }}
            - --file-sleep={{ .Values.global.sleep.files }}
            - --drain-time={{ int .Values.global.sleep.drainSeconds }}s
            - --waiting-pods={{ int .Values.global.sleep.waitingPods }}
            - --abandoned-after={{ .Values.abandonedAfter }}
            - --memory-sleep={{ include "paddock.memorySleep" . | default "false" }}
            - --max-claim-lifetime={{ .Values.maxClaimLifetime }}
          ports:
            - {name: metrics, containerPort: 8082}
      {{- include "paddock.certificates" . | nindent 6 }}
---
{{ include "paddock.disruptionBudget" . }}
