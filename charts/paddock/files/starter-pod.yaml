# The pod of the starter template. `make generate` copies it into the tenant chart.
# An image's own variables can't be read here, so they are replaced only in images that are named like an official one.
{{- $official := regexFind "^(python|node|golang)([:@]|$)" (base .Values.starter.image) | trimAll ":@" }}
{{- $systemPath := "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin" }}
metadata:
  # These become the files that git and npm read first, so any other setting wins. Variables would win over the user's files.
  annotations:
    gitconfig: |
      [user]
      name = Sandbox
      email = sandbox@paddock.invalid
      [include]
      path = /etc/gitconfig
    npmrc: |
      prefix=${HOME}/.local
spec:
  terminationGracePeriodSeconds: 5
  securityContext:
    runAsNonRoot: true
    runAsUser: 1000
    runAsGroup: 1000
    fsGroup: 1000
  containers:
    - name: python
      image: {{ .Values.starter.image | quote }}
      workingDir: /workspace
      env:
        # It is apart from the work folder, so that `git add` there takes no cache, package or credential.
        - {name: HOME, value: /home/sandbox}
        # The image may have no name for user 1000.
        - {name: USER, value: sandbox}
        - {name: PYTHONUNBUFFERED, value: "1"}
        - {name: GIT_CONFIG_SYSTEM, value: /etc/sandbox/gitconfig}
        {{- if eq $official "golang" }}
        - {name: GOPATH, value: /home/sandbox/go}
        - {name: PATH, value: "/home/sandbox/go/bin:/usr/local/go/bin:{{ $systemPath }}"}
        {{- else if $official }}
        - {name: NPM_CONFIG_GLOBALCONFIG, value: /etc/sandbox/npmrc}
        - {name: PATH, value: "/home/sandbox/.local/bin:{{ $systemPath }}"}
        {{- end }}
      resources:
        requests: {cpu: 10m, memory: 64Mi, ephemeral-storage: 64Mi}
        limits: {cpu: "1", memory: 512Mi, ephemeral-storage: 4Gi}
      securityContext:
        readOnlyRootFilesystem: true
        allowPrivilegeEscalation: false
        capabilities: {drop: [ALL]}
      volumeMounts:
        - {name: workspace, mountPath: /workspace}
        - {name: home, mountPath: /home/sandbox}
        - {name: tmp, mountPath: /tmp}
        - {name: defaults, mountPath: /etc/sandbox, readOnly: true}
  volumes:
    - {name: workspace, emptyDir: {}}
    - {name: home, emptyDir: {}}
    - {name: tmp, emptyDir: {}}
    - name: defaults
      downwardAPI:
        items:
          - {path: gitconfig, fieldRef: {fieldPath: "metadata.annotations['gitconfig']"}}
          - {path: npmrc, fieldRef: {fieldPath: "metadata.annotations['npmrc']"}}
