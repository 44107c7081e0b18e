{{- if eq .Values.mode "split" }}
{{- range $part := include "emco.parts" . | splitList " " }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "emco.metadata" (list $ $part) | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "emco.selector" (list $ $part) | nindent 6 }}
{{- end }}
{{- end }}
