{{- $source := include "metaray.source" . | fromYaml }}
{{- $rules := dict "hooks" $source.rules.hooks }}
{{- if .Values.settings.useKubernetesProxy }}
  {{- $_ := set $rules "hooks" (concat $source.rules.hooks $source.rules.proxy) }}
{{- end }}
{{- if .Values.metacontroller.install }}
  {{- $_ := set $rules "metacontroller" $source.rules.metacontroller }}
{{- end }}
{{- range $component, $list := $rules }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: metaray-{{ $component }}
  namespace: {{ $.Release.Namespace }}
  labels:
    {{- include "metaray.labels" $ | nindent 4 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: metaray-{{ $component }}
  labels:
    {{- include "metaray.labels" $ | nindent 4 }}
rules:
  {{- toYaml $list | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: metaray-{{ $component }}
  labels:
    {{- include "metaray.labels" $ | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: metaray-{{ $component }}}
subjects:
  - {kind: ServiceAccount, name: metaray-{{ $component }}, namespace: {{ $.Release.Namespace }}}
{{- end }}
