apiVersion: v1
kind: ConfigMap
metadata: {{- include "toolbox.metadata" . | nindent 2 }}
data:
  greeting: {{ tpl .Values.greeting . | quote }}
  uploadLimit: {{ .Values.uploadLimit | quote }}
  database: "{{ .Values.driver }}://{{ .Release.Name }}-orders:{{ .Values.database.port }}"
  subcharts: {{ keys .Subcharts | sortAlpha | join "," | quote }}
  {{- tpl (.Files.Glob "files/*").AsConfig . | nindent 2 }}
