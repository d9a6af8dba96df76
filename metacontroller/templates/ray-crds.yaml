{{- /* As templates, so that `helm upgrade` upgrades them. Each is annotated for `helm uninstall` to keep. */}}
{{- range $path, $_ := .Files.Glob "generated/ray-crds/*.yaml" }}
---
{{ $.Files.Get $path }}
{{- end }}
