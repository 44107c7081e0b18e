---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ .Release.Name }}-reader
  namespace: {{ .Release.Namespace }}
rules:
  - {apiGroups: [""], resources: [pods], verbs: [get], resourceNames: null, namespaces: [default]}
--- # A comment on the separator.
apiVersion: v1
kind: Secret
metadata:
  name: {{ .Release.Name }}-token
type: ""
data:
  {{- if .Release.IsInstall }}
  # Helm makes this an empty value when it creates, and no value when it patches.
  unset:
  {{- end }}
  token: {{ b64enc .Values.level }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}-blank
  label: misspelt
spec: {belongs: elsewhere}
data:
