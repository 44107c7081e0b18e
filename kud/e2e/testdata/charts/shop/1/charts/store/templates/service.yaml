apiVersion: v1
kind: Service
metadata: {{- include "toolbox.metadata" . | nindent 2 }}
spec:
  clusterIP: None
  selector: {{- include "toolbox.selector" . | nindent 4 }}
  ports:
    - port: {{ .Values.service.port }}
