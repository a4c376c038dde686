{{- tpl (.Files.Get "files/paddock/e2b-templates.yaml") (dict "Values" .Values "Template" .Template "metadata" (include "tenant.metadata" .)) }}
