{{/*
The names in the release's namespace are fixed. An installation for one namespace adds a suffix to the cluster-wide
ones. The controllers' names are in the finalizers that objects store, so the suffix may never change.
*/}}
{{- define "metaray.suffix" -}}
{{- with .Values.watchNamespace -}}
-{{ if gt (len .) 20 }}{{ trunc 11 . }}-{{ sha256sum . | trunc 8 }}{{ else }}{{ . }}{{ end }}
{{- end }}
{{- end }}

{{/* Every template begins with this. `helm upgrade --reuse-values` leaves out the values that an older chart lacked. */}}
{{- define "metaray.checkValues" -}}
{{- range $key, $default := .Files.Get "generated/newer-values.yaml" | fromYaml }}
  {{- if kindIs "map" $default }}
    {{- $_ := set $.Values $key (mergeOverwrite $default (get $.Values $key | default dict)) }}
  {{- else if not (hasKey $.Values $key) }}
    {{- $_ := set $.Values $key $default }}
  {{- end }}
{{- end }}
{{- with .Values.watchNamespace }}
  {{- if not (include "metaray.hasProxy" $) }}
    {{- fail "watchNamespace: needs metacontroller.install and proxy.enabled, since the proxy confines Metacontroller" }}
  {{- end }}
  {{- if not (has $.Values.settings.watchNamespace (list nil "" .)) }}
    {{- fail "settings.watchNamespace: must be empty, or the same as watchNamespace" }}
  {{- end }}
  {{- $_ := set $.Values.settings "watchNamespace" . }}
{{- end }}
{{- end }}

{{- define "metaray.hasProxy" -}}
{{ if and .Values.metacontroller.install .Values.proxy.enabled }}true{{ end }}
{{- end }}

{{- define "metaray.labels" -}}
app.kubernetes.io/part-of: metaray
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
{{- with .Values.watchNamespace }}
metaray.io/watch-namespace: {{ quote . }}
{{- end }}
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

{{- define "metaray.hooksAddress" -}}
metaray-hooks.{{ .Release.Namespace }}.svc:8000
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

{{/* The lines of a container that follow from the values of its image. If it fails, its status tells why. */}}
{{- define "metaray.image" -}}
image: "{{ .repository }}{{ with .tag }}:{{ . }}{{ end }}{{ with .digest }}@{{ . }}{{ end }}"
imagePullPolicy: {{ .pullPolicy }}
terminationMessagePolicy: FallbackToLogsOnError
{{- end }}

{{/* Puts a component's replicas on different nodes, where there are enough. */}}
{{- define "metaray.spread" -}}
topologySpreadConstraints:
  - topologyKey: kubernetes.io/hostname
    maxSkew: 1
    whenUnsatisfiable: ScheduleAnyway
    labelSelector:
      matchLabels:
        metaray.io/component: {{ . }}
{{- end }}

{{- define "metaray.restricted" -}}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]
{{- end }}
