{{- include "metaray.checkValues" . }}
{{- $source := include "metaray.source" . | fromYaml }}
{{- $namespace := .Release.Namespace }}
{{- $hooks := printf "%s://%s" (include "metaray.scheme" .) (include "metaray.hooksAddress" .) }}
{{- range $controller := $source.controllers }}
  {{- $_ := set $controller.metadata "name" (print $controller.metadata.name (include "metaray.suffix" $)) }}
  {{- $_ := set $controller.metadata "labels" (include "metaray.labels" $ | fromYaml) }}

  {{- range $hook := $controller.spec.hooks }}
    {{- if include "metaray.hasProxy" $ }}
      {{- $_ := set $hook.webhook "url" (printf "http://127.0.0.1:%v%s" $source.proxy.hooksPort $hook.webhook.url) }}
      {{- $_ := set $controller.metadata "annotations" (dict "metaray.io/hooks-url" $hooks) }}
    {{- else }}
      {{- $_ := set $hook.webhook "url" (print $hooks $hook.webhook.url) }}
      {{- $token := dict "name" "metaray-caller" "namespace" $namespace "key" "token" }}
      {{- $_ := set $hook.webhook "authorization" (dict "type" "Bearer" "secretRef" $token) }}
      {{- with $.Values.hooks.tlsSecretName }}
        {{- $_ := set $hook.webhook "caBundle" (dict "secretRef" (dict "name" . "namespace" $namespace "key" "ca.crt")) }}
      {{- end }}
    {{- end }}
  {{- end }}

  {{- /* Each installation has its own Janitor. */}}
  {{- if and $.Values.watchNamespace (eq (dig "parentResource" "resource" "" $controller.spec) "janitors") }}
    {{- $own := dict "matchLabels" (dict "metaray.io/watch-namespace" $.Values.watchNamespace) }}
    {{- $_ := set $controller.spec.parentResource "labelSelector" $own }}
  {{- end }}

  {{- /* The hooks take a child kind that is listed for one that the cluster has. */}}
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
