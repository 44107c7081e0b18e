apiVersion: autoscaling/{{ semverCompare ">=1.23-0" .Capabilities.KubeVersion.Version | ternary "v2" "v2beta2" }}
kind: HorizontalPodAutoscaler
metadata: {{- include "toolbox.metadata" . | nindent 2 }}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: {{ include "toolbox.name" . }}}
  maxReplicas: {{ .Values.autoscaling.max }}
