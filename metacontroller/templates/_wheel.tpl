{{/*
The parts of the hooks' pod that install the wheel on a stock image. `make install` creates the ConfigMaps, outside the
release, whose Secret could not hold them. Their names follow from their content, so each revision finds its own code.
*/}}

{{/* An image that the user has named comes first. */}}
{{- define "metaray.hasWheel" -}}
{{- $image := .Values.hooks.image -}}
{{ if and .Values.wheel.sha256 (eq $image.repository "metaray") (not $image.tag) (not $image.digest) }}true{{ end }}
{{- end }}

{{- define "metaray.wheelInitContainer" -}}
- name: install
  {{- include "metaray.image" .Values.wheel.image | nindent 2 }}
  command:
    - python
    - -c
    - |
      {{- .Files.Get "wheel/install.py" | trim | nindent 6 }}
  args:
    - {{ quote .Values.wheel.sha256 }}
    - {{ quote .Values.wheel.indexUrl }}
    - /etc/metaray/wheel
    - /etc/metaray/index
    - /opt/metaray
  {{- with .Values.hooks.env }}
  env:
    {{- toYaml . | nindent 4 }}
  {{- end }}
  resources:
    {{- toYaml .Values.hooks.resources | nindent 4 }}
  {{- include "metaray.restricted" . | nindent 2 }}
  volumeMounts:
    - {name: wheel, mountPath: /etc/metaray/wheel, readOnly: true}
    - {name: installed, mountPath: /opt/metaray}
    - {name: scratch, mountPath: /tmp}
    {{- if .Values.wheel.indexSecretName }}
    - {name: index, mountPath: /etc/metaray/index, readOnly: true}
    {{- end }}
{{- end }}

{{- define "metaray.wheelVolumes" -}}
- name: wheel
  projected:
    sources:
      {{- range $part := until (int .Values.wheel.parts) }}
      - configMap: {name: metaray-wheel-{{ trunc 16 $.Values.wheel.sha256 }}-{{ $part }}}
      {{- end }}
- name: installed
  emptyDir: {}
- name: scratch
  emptyDir: {}
{{- with .Values.wheel.indexSecretName }}
- name: index
  secret: {secretName: {{ quote . }}}
{{- end }}
{{- end }}
