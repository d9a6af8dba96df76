{{- $source := include "metaray.source" . | fromYaml }}
{{- $namespace := .Release.Namespace }}
{{- range $controller := $source.controllers }}
  {{- $_ := set $controller.metadata "labels" (include "metaray.labels" $ | fromYaml) }}

  {{- range $hook := $controller.spec.hooks }}
    {{- $url := printf "%s://metaray-hooks.%s.svc:8000%s" (include "metaray.scheme" $) $namespace $hook.webhook.url }}
    {{- $_ := set $hook.webhook "url" $url }}
    {{- $token := dict "name" "metaray-caller" "namespace" $namespace "key" "token" }}
    {{- $_ := set $hook.webhook "authorization" (dict "type" "Bearer" "secretRef" $token) }}
    {{- with $.Values.hooks.tlsSecretName }}
      {{- $_ := set $hook.webhook "caBundle" (dict "secretRef" (dict "name" . "namespace" $namespace "key" "ca.crt")) }}
    {{- end }}
  {{- end }}

  {{- /* A child kind without its CRD would stop the whole controller. */}}
  {{- if $controller.spec.childResources }}
    {{- $installed := list }}
    {{- range $child := $controller.spec.childResources }}
      {{- $kind := get $source.optionalKinds (printf "%s/%s" $child.apiVersion $child.resource) }}
      {{- if or (not $kind) ($.Capabilities.APIVersions.Has $kind) (has $kind $.Values.optionalKinds) }}
        {{- $installed = append $installed $child }}
      {{- end }}
    {{- end }}
    {{- $_ := set $controller.spec "childResources" $installed }}
  {{- end }}
---
{{ toYaml $controller }}
{{- end }}
