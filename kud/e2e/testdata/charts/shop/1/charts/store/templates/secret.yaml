apiVersion: v1
kind: Secret
metadata: {{- include "toolbox.metadata" . | nindent 2 }}
data:
  password: {{ include "toolbox.password" . }}
stringData:
  user: {{ .Chart.Name }}
