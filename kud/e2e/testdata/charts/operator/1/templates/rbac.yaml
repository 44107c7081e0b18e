apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ .Release.Name }}-operator
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: "{{ .Release.Name }}:manager"
  # If it were deleted along with its parts, the aggregating controller could bring it back.
  annotations: {helm.sh/resource-policy: keep}
aggregationRule:
  clusterRoleSelectors:
    - matchLabels: {operator.test/aggregate-to: {{ .Release.Name }}}
rules: []
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: "{{ .Release.Name }}:engines"
  labels: {operator.test/aggregate-to: {{ .Release.Name }}}
rules:
  - apiGroups: [{{ .Release.Name }}.test]
    resources: [engines{{ if .Values.backup }}, backups{{ end }}]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: "{{ .Release.Name }}:manager"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "{{ .Release.Name }}:manager"}
subjects:
  - {kind: ServiceAccount, name: {{ .Release.Name }}-operator, namespace: {{ .Release.Namespace }}}
