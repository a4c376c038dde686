{{- /* Settings that contradict each other fail here, naming the values at fault. */}}
{{- $global := .Values.global }}
{{- $kinds := dict }}
{{- range $global.runtime.allowed }}
{{- if hasKey $kinds .name }}
{{- fail (printf "global.runtime.allowed lists %s twice: keep one" .name) }}
{{- end }}
{{- $_ := set $kinds .name .kind }}
{{- end }}
{{- if and $global.runtime.default (not (hasKey $kinds $global.runtime.default)) }}
{{- fail (printf "global.runtime.default is %s, which global.runtime.allowed lacks: add it there, with its kind" $global.runtime.default) }}
{{- end }}
{{- if and $global.runtime.required (or (not $global.runtime.default) (has "runc" (values $kinds))) }}
{{- fail "an empty global.runtime.default, or a runc class in global.runtime.allowed, lets sandboxes share the node's kernel: if that is meant, set global.runtime.required=false" }}
{{- end }}
{{- $route := .Values.httproute }}
{{- if and (not $route.parentRef.name) (or $route.hostname $route.parentRef.namespace $route.parentRef.sectionName) }}
{{- fail "httproute.parentRef.name is empty, so there would be no route: name the Gateway" }}
{{- end }}
{{- if and $route.parentRef.name (not .Values.router.enabled) }}
{{- fail "httproute needs router.enabled=true" }}
{{- end }}
{{- with .Values.router.previews }}
{{- if and .domain (hasSuffix (printf ".%s" (first (splitList ":" .domain))) $route.hostname) }}
{{- fail "httproute.hostname is under router.previews.domain, where the router serves only previews: give one of them another name" }}
{{- end }}
{{- if and .sectionName (not (and .domain $route.parentRef.name)) }}
{{- fail "router.previews.sectionName needs router.previews.domain and httproute.parentRef.name" }}
{{- end }}
{{- end }}
{{- if and .Values.starter.enabled (eq .Values.starter.namespace .Release.Namespace) }}
{{- fail "starter.namespace is the release's namespace: give sandboxes a namespace of their own" }}
{{- end }}
{{- if and (or .Values.templates.base.image .Values.templates.codeInterpreter.image) (not .Values.starter.enabled) }}
{{- fail "templates go in the starter's namespace: set starter.enabled=true, or give a tenant the templates" }}
{{- end }}
{{- if .Values.controller.enabled }}
{{- if and (not .Values.egress.enabled) (or (eq $global.network.mode "proxy") $global.network.fenceCheck) }}
{{- fail "egress.enabled=false needs global.network.mode=cilium and global.network.fenceCheck=false: sandboxes use egress for both" }}
{{- end }}
{{- if and $global.seccomp.enabled (not .Values.node.enabled) (not $global.seccomp.preinstalled) }}
{{- fail "node.enabled=false leaves the seccomp profiles off the nodes: set global.seccomp.preinstalled=true if you put them there, or global.seccomp.enabled=false" }}
{{- end }}
{{- end }}
{{- if and $global.sleep.memory (not .Values.node.enabled) }}
{{- fail "global.sleep.memory needs node.enabled=true" }}
{{- end }}
{{- if and $global.sleep.files .Values.controller.enabled (not .Values.node.enabled) }}
{{- fail "node.enabled=false leaves nothing to save sandboxes' files: if an eviction may lose them, set global.sleep.files=false" }}
{{- end }}
{{- if and $global.sleep.memory (not $global.sleep.files) }}
{{- fail "global.sleep.memory needs global.sleep.files=true" }}
{{- end }}
{{- with .Values.node.detection }}
{{- if and (or .gvisor .falcoHTTP .falcoSocket) (not $.Values.node.enabled) }}
{{- fail "node.detection needs node.enabled=true" }}
{{- end }}
{{- if and .rules (not .gvisor) (not (include "paddock.installerDetects" $)) }}
{{- fail "node.detection.rules are for the watch inside gVisor: set node.detection.gvisor=true" }}
{{- end }}
{{- end }}
{{- with .Values.node.snapshots.store }}
{{- if and (or .endpoint .bucket .secretName .role) (not (and .endpoint .bucket .secretName $global.sleep.files)) }}
{{- fail "a store for snapshots needs global.sleep.files=true, and node.snapshots.store's endpoint, bucket and secretName" }}
{{- end }}
{{- if and .stsEndpoint (not .role) }}
{{- fail "node.snapshots.store.stsEndpoint needs node.snapshots.store.role" }}
{{- end }}
{{- end }}
{{- if and $global.installer.nodeSelector (not (and .Values.isolation.enabled .Values.isolation.runtimeClasses.gvisor.create)) }}
{{- fail "global.installer needs the chart's own class gvisor: set isolation.enabled and isolation.runtimeClasses.gvisor.create to true" }}
{{- end }}
{{- with $global.builds.registry }}
{{- if not (and $.Values.router.enabled $.Values.isolation.enabled $.Values.isolation.admission) }}
{{- fail "global.builds.registry needs router.enabled, isolation.enabled and isolation.admission, which keeps root inside sandboxes" }}
{{- end }}
{{- if or (regexMatch "^([^/]*[.])?docker[.]io/" .) (not (regexMatch "^[^/]*[.:]" .)) }}
{{- fail "global.builds.registry is Docker Hub, whose images have several names, so that namespaces could run each other's: use another registry" }}
{{- end }}
{{- if hasPrefix (printf "%s/" (trimSuffix "/" .)) (printf "%s/" $global.images.registry) }}
{{- fail "global.images.registry is under global.builds.registry, whose every repository is one namespace's own: give builds another path" }}
{{- end }}
{{- end }}
