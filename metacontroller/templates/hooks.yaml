{{- include "metaray.checkValues" . }}
{{- $hooks := .Values.hooks }}
{{- $hasWheel := include "metaray.hasWheel" . }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: metaray-settings
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "metaray.labels" . | nindent 4 }}
data:
  settings.yaml: |
    {{- toYaml .Values.settings | nindent 4 }}
---
apiVersion: v1
kind: Service
metadata:
  name: metaray-hooks
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "metaray.hookLabels" . | nindent 4 }}
spec:
  selector:
    metaray.io/component: hooks
  ports:
    - name: http
      port: 8000
      appProtocol: {{ include "metaray.scheme" . }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: metaray-hooks
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "metaray.hookLabels" . | nindent 4 }}
spec:
  replicas: {{ $hooks.replicas }}
  strategy:
    rollingUpdate:
      maxUnavailable: 0
  selector:
    matchLabels:
      metaray.io/component: hooks
  template:
    metadata:
      labels:
        {{- merge (include "metaray.hookLabels" . | fromYaml) $hooks.podLabels | toYaml | nindent 8 }}
      annotations:
        {{- $annotations := dict "metaray.io/settings" (toJson .Values.settings | sha256sum) }}
        {{- if $hasWheel }}
          {{- $_ := set $annotations "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes" "installed,scratch" }}
        {{- end }}
        {{- merge $annotations $hooks.podAnnotations | toYaml | nindent 8 }}
    spec:
      serviceAccountName: metaray-hooks
      {{- include "metaray.placement" $hooks | nindent 6 }}
      {{- include "metaray.spread" "hooks" | nindent 6 }}
      {{- if $hasWheel }}
      initContainers:
        {{- include "metaray.wheelInitContainer" . | nindent 8 }}
      {{- end }}
      containers:
        - name: hooks
          {{- if $hasWheel }}
          {{- include "metaray.image" .Values.wheel.image | nindent 10 }}
          command: [/opt/metaray/bin/python, -u, /opt/metaray/bin/metaray]
          {{- else }}
          {{- include "metaray.image" (merge dict $hooks.image (dict "tag" .Chart.AppVersion)) | nindent 10 }}
          {{- end }}
          args:
            - serve
            - {{ print "--host=" $hooks.bindAddress | quote }}
            - --config=/etc/metaray/settings/settings.yaml
            - --token-file=/etc/metaray/caller/token
            - --log-level={{ $hooks.logLevel }}
            {{- if $hooks.tlsSecretName }}
            - --tls-cert=/etc/metaray/tls/tls.crt
            - --tls-key=/etc/metaray/tls/tls.key
            {{- end }}
          {{- with $hooks.env }}
          env:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          ports:
            - name: http
              containerPort: 8000
          {{- $scheme := include "metaray.scheme" . | upper }}
          startupProbe:
            httpGet: {path: /healthz, port: http, scheme: {{ $scheme }}}
            periodSeconds: 1
            failureThreshold: 120
          livenessProbe:
            httpGet: {path: /healthz, port: http, scheme: {{ $scheme }}}
            timeoutSeconds: 10
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http, scheme: {{ $scheme }}}
            timeoutSeconds: 10
          lifecycle:
            preStop: # serves on until every node has taken the pod out of the Service
              exec:
                command: [python, -c, "import time; time.sleep(3)"]
          resources:
            {{- toYaml $hooks.resources | nindent 12 }}
          {{- include "metaray.restricted" . | nindent 10 }}
          volumeMounts:
            - {name: settings, mountPath: /etc/metaray/settings, readOnly: true}
            - {name: caller, mountPath: /etc/metaray/caller, readOnly: true}
            {{- if $hooks.tlsSecretName }}
            - {name: tls, mountPath: /etc/metaray/tls, readOnly: true}
            {{- end }}
            {{- if $hasWheel }}
            - {name: installed, mountPath: /opt/metaray, readOnly: true}
            {{- end }}
      volumes:
        {{- if $hasWheel }}
        {{- include "metaray.wheelVolumes" . | nindent 8 }}
        {{- end }}
        - name: settings
          configMap: {name: metaray-settings}
        - name: caller
          secret:
            secretName: metaray-caller
            items: [{key: token, path: token}]
        {{- with $hooks.tlsSecretName }}
        - name: tls
          secret: {secretName: {{ quote . }}}
        {{- end }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: metaray-hooks
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "metaray.labels" . | nindent 4 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      metaray.io/component: hooks
