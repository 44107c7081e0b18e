{{- if .Values.ingress.enabled }}
apiVersion: {{ .Capabilities.APIVersions.Has "networking.k8s.io/v1/Ingress" | ternary "networking.k8s.io/v1" "extensions/v1beta1" }}
kind: Ingress
metadata: {{- include "toolbox.metadata" . | nindent 2 }}
spec:
  rules:
    - host: {{ tpl .Values.ingress.host . }}
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service: {name: {{ include "toolbox.name" . }}, port: {name: http}}
{{- end }}
