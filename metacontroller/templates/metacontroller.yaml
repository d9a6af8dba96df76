{{- include "metaray.checkValues" . }}
{{- $own := .Values.metacontroller }}
{{- $hasProxy := include "metaray.hasProxy" . }}
{{- if $own.install }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: metaray-metacontroller
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "metaray.labels" . | nindent 4 }}
    app.kubernetes.io/name: metacontroller
    metaray.io/component: metacontroller
spec:
  replicas: {{ $own.replicas }}
  selector:
    matchLabels:
      metaray.io/component: metacontroller
  template:
    metadata:
      labels:
        {{- $labels := include "metaray.labels" . | fromYaml }}
        {{- $ours := dict "app.kubernetes.io/name" "metacontroller" "metaray.io/component" "metacontroller" }}
        {{- merge $labels $ours $own.podLabels | toYaml | nindent 8 }}
      annotations:
        {{- $annotations := dict "kubectl.kubernetes.io/default-container" "metacontroller" }}
        {{- if $hasProxy }}
          {{- $_ := set $annotations "metaray.io/proxy" (include "metaray.proxyFiles" . | sha256sum) }}
        {{- end }}
        {{- merge $annotations $own.podAnnotations | toYaml | nindent 8 }}
    spec:
      serviceAccountName: metaray-metacontroller
      {{- include "metaray.placement" $own | nindent 6 }}
      {{- include "metaray.spread" "metacontroller" | nindent 6 }}
      {{- if $hasProxy }}
      volumes:
        {{- include "metaray.proxyVolumes" . | nindent 8 }}
      initContainers:
        {{- include "metaray.proxyInitContainer" . | nindent 8 }}
      {{- end }}
      containers:
        - name: metacontroller
          {{- include "metaray.image" $own.image | nindent 10 }}
          command: [/usr/bin/metacontroller]
          args:
            - --leader-election
            - --leader-election-namespace={{ .Release.Namespace }}
            - --leader-election-id=metaray-metacontroller
            {{- if .Values.watchNamespace }}
            - --target-label-selector=metaray.io/watch-namespace={{ .Values.watchNamespace }}
            {{- else if $hasProxy }}
            - --target-label-selector={{ (include "metaray.source" . | fromYaml).selector }}
            {{- else }}
            - --target-label-selector=!metaray.io/watch-namespace
            {{- end }}
            {{- if $hasProxy }}
            - --kubeconfig=/etc/proxy/kubeconfig
            {{- end }}
            {{- range $name, $value := $own.flags }}
            - {{ printf "--%s=%v" $name $value | quote }}
            {{- end }}
          {{- with $own.env }}
          env:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          ports:
            - {name: metrics, containerPort: 9999}
            - {name: health, containerPort: 8081}
          livenessProbe:
            httpGet: {path: /healthz, port: health}
            timeoutSeconds: 10
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: health}
            periodSeconds: 2
            timeoutSeconds: 10
          resources:
            {{- toYaml $own.resources | nindent 12 }}
          {{- include "metaray.restricted" . | nindent 10 }}
        {{- if $hasProxy }}
          volumeMounts:
            {{- include "metaray.proxyMounts" . | nindent 12 }}
        {{- include "metaray.proxyContainer" . | nindent 8 }}
        {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: metaray-leader-election
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "metaray.labels" . | nindent 4 }}
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, create, update]}
  - {apiGroups: [""], resources: [events], verbs: [create, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: metaray-leader-election
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "metaray.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: metaray-leader-election}
subjects:
  - {kind: ServiceAccount, name: metaray-metacontroller, namespace: {{ .Release.Namespace }}}
{{- end }}
