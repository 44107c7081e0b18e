apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ .Release.Name }}-reader
rules:
  - {apiGroups: [""], resources: [pods], verbs: [get, list]}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ .Release.Name }}-token
data:
  token: {{ b64enc .Values.level }}
