apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "toolbox.metadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "toolbox.selector" . | nindent 6 }}
  ingress:
    - {}
