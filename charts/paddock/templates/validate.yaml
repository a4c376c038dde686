{{- /* Settings that contradict each other fail here, naming the values at fault. */}}
{{- $global := .Values.global }}
{{- $kinds := dict }}
{{- range $global.runtime.allowed }}
{{- if not (has .kind (list "gvisor" "kata" "runc")) }}
{{- fail (printf "global.runtime.allowed: the kind of %v must be gvisor, kata or runc" .name) }}
{{- end }}
{{- $_ := set $kinds .name .kind }}
{{- end }}
{{- if and $global.runtime.default (not (hasKey $kinds $global.runtime.default)) }}
{{- fail (printf "global.runtime.default is %s, which global.runtime.allowed lacks: add it there, with its kind" $global.runtime.default) }}
{{- end }}
{{- if and $global.runtime.required (or (not $global.runtime.default) (has "runc" (values $kinds))) }}
{{- fail "an empty global.runtime.default, or a runc class in global.runtime.allowed, lets sandboxes share the node's kernel: if that is meant, set global.runtime.required=false" }}
{{- end }}
{{- if not (has $global.network.mode (list "proxy" "cilium")) }}
{{- fail "global.network.mode must be proxy or cilium" }}
{{- end }}
{{- if .Values.controller.enabled }}
{{- if and (not .Values.egress.enabled) (or (eq $global.network.mode "proxy") $global.network.fenceCheck) }}
{{- fail "egress.enabled=false needs global.network.mode=cilium and global.network.fenceCheck=false: sandboxes use egress for both" }}
{{- end }}
{{- if and $global.seccomp.enabled (not .Values.node.enabled) (not $global.seccomp.preinstalled) }}
{{- fail "node.enabled=false leaves the seccomp profiles off the nodes: set global.seccomp.preinstalled=true if you put them there, or global.seccomp.enabled=false" }}
{{- end }}
{{- end }}
