{{- include "metaray.checkValues" . }}
{{- if and .Values.admissionPolicy.enabled (semverCompare ">=1.30.0-0" .Capabilities.KubeVersion.Version) }}
{{- range $object := (include "metaray.source" . | fromYaml).admission }}
  {{- $onlyWarns := eq $object.metadata.name "metaray-cautions" }}
  {{- $_ := set $object.metadata "name" (print $object.metadata.name (include "metaray.suffix" $)) }}
  {{- $_ := set $object.metadata "labels" (include "metaray.labels" $ | fromYaml) }}
  {{- if $object.spec.policyName }}
    {{- $_ := set $object.spec "policyName" $object.metadata.name }}
    {{- $_ := set $object.spec "validationActions" (list (ternary "Warn" $.Values.admissionPolicy.action $onlyWarns)) }}
    {{- with $.Values.settings.watchNamespace }}
      {{- $served := dict "key" "kubernetes.io/metadata.name" "operator" "In" "values" (nospace . | splitList "," | compact) }}
      {{- $_ := set $object.spec "matchResources" (dict "namespaceSelector" (dict "matchExpressions" (list $served))) }}
    {{- end }}
  {{- end }}
---
{{ toYaml $object }}
{{- end }}
{{- end }}
