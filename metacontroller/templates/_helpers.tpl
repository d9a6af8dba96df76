{{/* Names are fixed: the controllers are cluster-wide, and their names are in the finalizers that objects store. */}}

{{- define "metaray.labels" -}}
app.kubernetes.io/part-of: metaray
app.kubernetes.io/instance: {{ .Release.Name }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
{{- end }}

{{/* `kubectl ray version` and users' NetworkPolicies find the operator by these. */}}
{{- define "metaray.hookLabels" -}}
{{ include "metaray.labels" . }}
app.kubernetes.io/name: kuberay-operator
app.kubernetes.io/component: kuberay-operator
metaray.io/component: hooks
{{- end }}

{{- define "metaray.source" -}}
{{ .Files.Get "generated/source.yaml" }}
{{- end }}

{{- define "metaray.scheme" -}}
{{ if .Values.hooks.tlsSecretName }}https{{ else }}http{{ end }}
{{- end }}

{{/* The parts of a pod spec that both Deployments share. It takes the values of one of them. */}}
{{- define "metaray.placement" -}}
enableServiceLinks: false
securityContext:
  {{- toYaml .podSecurityContext | nindent 2 }}
{{- range $key := list "imagePullSecrets" "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
{{- with get $ $key }}
{{ $key }}:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}
{{- end }}

{{- define "metaray.restricted" -}}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]
{{- end }}
