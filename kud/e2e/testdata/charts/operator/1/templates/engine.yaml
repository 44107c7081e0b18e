apiVersion: {{ .Release.Name }}.test/v1
kind: Engine
metadata:
  name: {{ .Release.Name }}-main
  annotations:
    operator.test/served: {{ .Capabilities.APIVersions.Has (print .Release.Name ".test/v1") | quote }}
spec:
  tenants: {{ toJson .Values.tenants }}
  {{- if semverCompare "<2" .Chart.Version }}
  mode: fast
  tuning: {ratio: 0.5, legacy: true}
  {{- else }}
  tuning: {ratio: 2}
  {{- end }}
