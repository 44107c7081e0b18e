apiVersion: v1
kind: Service
metadata: {{- include "toolbox.metadata" . | nindent 2 }}
spec:
  selector: {{- include "toolbox.selector" . | nindent 4 }}
  ports:
    - {name: http, port: 80, targetPort: http}
    {{- if semverCompare "<2" .Chart.Version }}
    - {name: debug, port: 6060}
    {{- end }}
