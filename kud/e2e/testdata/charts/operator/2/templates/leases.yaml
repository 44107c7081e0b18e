apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: "{{ .Release.Name }}:leases"
  labels: {operator.test/aggregate-to: {{ .Release.Name }}}
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, update]}
