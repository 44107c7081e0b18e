{{- if gt (int .Values.replicas) 1 }}
apiVersion: policy/{{ .Capabilities.APIVersions.Has "policy/v1beta1" | ternary "v1beta1" "v1" }}
kind: PodDisruptionBudget
metadata: {{- include "toolbox.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {{- include "toolbox.selector" . | nindent 6 }}
{{- end }}
