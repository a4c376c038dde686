{{- if not .Values.name }}
{{- fail "name is empty: give the tenant one, such as --set name=research" }}
{{- end }}
{{- $namespace := printf "agent-%s" .Values.name }}
{{- if has $namespace (list "agent-sandbox" "agent-sandbox-system" .Values.paddockNamespace) }}
{{- fail (printf "the namespace %s is Paddock's own: choose another name" $namespace) }}
{{- end }}
{{- $memory := .Values.quota.memory }}
{{- $mebibytes := include "tenant.mebibytes" $memory | float64 }}
{{- if and .Values.starter.enabled (lt $mebibytes 512.0) }}
{{- fail (printf "quota.memory is %s, and the starter template's limit is 512Mi: raise it, or set starter.enabled=false" $memory) }}
{{- end }}
{{- range $key, $template := omit .Values.templates "sudo" }}
{{- if and $template.image (lt $mebibytes (include "tenant.mebibytes" $template.memory | float64)) }}
{{- fail (printf "quota.memory is %s, and templates.%s.memory is %s: raise the first, or lower the second" $memory $key $template.memory) }}
{{- end }}
{{- end }}
