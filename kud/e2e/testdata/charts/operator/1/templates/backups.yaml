{{- $next := semverCompare ">=2" .Chart.Version }}
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: backups.{{ .Release.Name }}.test
spec:
  group: {{ .Release.Name }}.test
  scope: Namespaced
  names: {kind: Backup, plural: backups}
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                schedule: {type: string}
                {{- if $next }}
                retention: {type: integer}
                {{- end }}
{{- if .Values.backup }}
---
apiVersion: {{ .Release.Name }}.test/v1
kind: Backup
metadata:
  name: {{ .Release.Name }}-nightly
spec:
  schedule: "@daily"
  {{- if $next }}
  retention: 7
  {{- end }}
{{- end }}
