apiVersion: v1
kind: ServiceAccount
metadata: {{- include "toolbox.metadata" . | nindent 2 }}
automountServiceAccountToken: false
