{{/* Each takes a list: the context, a name, the events, a weight and the delete policies. */}}
{{- define "hooks.metadata" -}}
name: {{ (first .).Release.Name }}-{{ index . 1 }}
labels: {app: {{ (first .).Release.Name }}}
annotations:
  helm.sh/hook: {{ index . 2 | quote }}
  {{- with index . 3 }}
  helm.sh/hook-weight: {{ quote . }}
  {{- end }}
  {{- with index . 4 }}
  helm.sh/hook-delete-policy: {{ quote . }}
  {{- end }}
{{- end }}

{{- define "hooks.configMap" }}
---
apiVersion: v1
kind: ConfigMap
metadata: {{- include "hooks.metadata" . | nindent 2 }}
data:
  ran: "revision={{ (first .).Release.Revision }} schema={{ (first .).Values.schema }}"
{{- end }}

{{- define "hooks.job" }}
---
apiVersion: batch/v1
kind: Job
metadata: {{- include "hooks.metadata" . | nindent 2 }}
spec:
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: main
          image: tasks:{{ (first .).Chart.Version }}
          args: [{{ (first .).Values.schema }}]
{{- end }}
