{{- /*
The templates `base` and `code-interpreter`, and their pools. `make generate` copies this file into the tenant chart.
The caller gives `metadata`, the YAML that each object's metadata shares, beside `Values`.
*/}}
{{- $sudo := .Values.templates.sudo }}
{{- range $name, $key := dict "base" "base" "code-interpreter" "codeInterpreter" }}
{{- $values := get $.Values.templates $key }}
{{- $hasKernel := eq $name "code-interpreter" }}
{{- if $values.image }}
{{- $guest := dict "paddock.dev/guest" "inject" "paddock.dev/entrypoint" "skip" }}
---
apiVersion: extensions.agents.x-k8s.io/v1beta1
kind: SandboxTemplate
metadata:
  {{- merge (dict "name" $name "annotations" $guest) (fromYaml $.metadata) | toYaml | nindent 2 }}
spec:
  podTemplate:
    spec:
      terminationGracePeriodSeconds: 5
      securityContext: {runAsNonRoot: true, runAsUser: 1000, runAsGroup: 1000, fsGroup: 1000}
      containers:
        - name: sandbox
          image: {{ $values.image | quote }}
          # Root owns the top of a volume. So the volume is /home, and the user owns this folder in it.
          workingDir: /home/user
          env:
            - {name: HOME, value: /home/user}
            - {name: USER, value: user}
            - {name: PYTHONUNBUFFERED, value: "1"}
            {{- if $hasKernel }}
            - {name: PADDOCK_WARM_KERNEL, value: python}
            {{- end }}
          resources:
            requests: {cpu: 10m, memory: {{ ternary "160Mi" "64Mi" $hasKernel }}, ephemeral-storage: 64Mi}
            limits: {cpu: "2", memory: {{ $values.memory | quote }}, ephemeral-storage: 4Gi}
          securityContext:
            readOnlyRootFilesystem: {{ not $sudo }}
            allowPrivilegeEscalation: {{ $sudo }}
            capabilities:
              drop: [ALL]
              {{- if $sudo }}
              add: [AUDIT_WRITE, CHOWN, DAC_OVERRIDE, FOWNER, FSETID, KILL, SETGID, SETUID]
              {{- end }}
          volumeMounts:
            - {name: home, mountPath: /home}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: home, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
---
apiVersion: extensions.agents.x-k8s.io/v1beta1
kind: SandboxWarmPool
metadata:
  {{- merge (dict "name" $name) (fromYaml $.metadata) | toYaml | nindent 2 }}
spec:
  replicas: {{ int $values.replicas }}
  sandboxTemplateRef: {name: {{ $name }}}
  updateStrategy: {type: Recreate}
{{- end }}
{{- end }}
