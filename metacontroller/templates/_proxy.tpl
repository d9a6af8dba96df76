{{/* The parts of Metacontroller's pod that put nginx in front of it. proxy/run.sh describes the variables. */}}

{{- define "metaray.proxyFiles" -}}
{{ (.Files.Glob "proxy/*").AsConfig }}
{{ (.Files.Glob "generated/*.json").AsConfig }}
kubeconfig: |
  apiVersion: v1
  kind: Config
  current-context: proxy
  contexts:
    - name: proxy
      context: {cluster: proxy, user: pod}
  clusters:
    - name: proxy
      cluster:
        server: https://127.0.0.1:{{ (include "metaray.source" . | fromYaml).proxy.apiPort }}
        certificate-authority: /run/proxy/loopback.crt
  users:
    - name: pod
      user:
        tokenFile: /var/run/secrets/kubernetes.io/serviceaccount/token
        client-certificate: /run/proxy/loopback.crt
        client-key: /run/proxy/loopback.key
{{- end }}

{{- define "metaray.proxyImage" -}}
{{ include "metaray.image" .Values.proxy.image }}
workingDir: /run/proxy
resources:
  {{- toYaml .Values.proxy.resources | nindent 2 }}
{{ include "metaray.restricted" . }}
{{- end }}

{{- define "metaray.proxyMounts" -}}
- {name: proxy-files, mountPath: /etc/proxy, readOnly: true}
- {name: proxy, mountPath: /run/proxy}
{{- end }}

{{- define "metaray.proxyInitContainer" -}}
- name: certificate
  command: [sh, /etc/proxy/run.sh, certificate]
  {{- include "metaray.proxyImage" . | nindent 2 }}
  volumeMounts:
    {{- include "metaray.proxyMounts" . | nindent 4 }}
{{- end }}

{{- define "metaray.proxyContainer" -}}
{{- $ports := (include "metaray.source" . | fromYaml).proxy -}}
- name: proxy
  command: [sh, /etc/proxy/run.sh]
  {{- include "metaray.proxyImage" . | nindent 2 }}
  env:
    - {name: PROXY_FILES, value: /etc/proxy}
    - {name: API_PORT, value: {{ quote $ports.apiPort }}}
    - {name: API_SERVER, value: "$(KUBERNETES_SERVICE_HOST):$(KUBERNETES_SERVICE_PORT)"}
    - {name: API_SERVER_CA, value: /var/run/secrets/kubernetes.io/serviceaccount/ca.crt}
    - {name: API_SERVER_NAME, value: {{ quote .Values.proxy.apiServerName }}}
    - {name: WATCH_NAMESPACE, value: {{ quote .Values.watchNamespace }}}
    - {name: HOOKS_PORT, value: {{ quote $ports.hooksPort }}}
    - {name: HOOKS, value: {{ include "metaray.hooksAddress" . | quote }}}
    - {name: HOOKS_TOKEN_FILE, value: /etc/metaray/caller/token}
    {{- if .Values.hooks.tlsSecretName }}
    - {name: HOOKS_CA, value: /etc/metaray/tls/ca.crt}
    {{- end }}
  volumeMounts:
    {{- include "metaray.proxyMounts" . | nindent 4 }}
    - {name: caller, mountPath: /etc/metaray/caller, readOnly: true}
    {{- if .Values.hooks.tlsSecretName }}
    - {name: tls, mountPath: /etc/metaray/tls, readOnly: true}
    {{- end }}
{{- end }}

{{- define "metaray.proxyVolumes" -}}
- name: proxy-files
  configMap: {name: metaray-proxy}
- name: proxy
  emptyDir: {medium: Memory, sizeLimit: 8Mi}
- name: caller
  secret:
    secretName: metaray-caller
    items: [{key: token, path: token}]
{{- with .Values.hooks.tlsSecretName }}
- name: tls
  secret:
    secretName: {{ quote . }}
    items: [{key: ca.crt, path: ca.crt}]
{{- end }}
{{- end }}
