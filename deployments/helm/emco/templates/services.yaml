{{- range $part := include "emco.parts" . | splitList " " }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "emco.metadata" (list $ $part) | nindent 2 }}
spec:
  selector:
    {{- include "emco.selector" (list $ $part) | nindent 4 }}
  ports:
    {{- if eq $part "rsync" }}
    - {name: grpc, port: 9031, targetPort: grpc}
    {{- else }}
    - {name: https, port: 9015, targetPort: http, appProtocol: https}
    {{- end }}
{{- end }}
