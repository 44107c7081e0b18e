apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}-ledger
  annotations: {helm.sh/resource-policy: keep}
data: {entries: "3"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ .Release.Name }}-election
rules:
  - {apiGroups: [""], resources: [configmaps], verbs: [get, update]}
