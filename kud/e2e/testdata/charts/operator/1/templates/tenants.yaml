{{- range .Values.tenants }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $.Release.Name }}-tenant
  namespace: {{ $.Release.Name }}-{{ . }}
data:
  tenant: {{ . }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $.Release.Name }}-tenant
  namespace: {{ $.Release.Name }}-{{ . }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "{{ $.Release.Name }}:manager"}
subjects:
  - {kind: ServiceAccount, name: {{ $.Release.Name }}-operator, namespace: {{ $.Release.Namespace }}}
{{- end }}
{{- range list "east" "west" }}
---
apiVersion: v1
kind: Namespace
metadata:
  name: {{ $.Release.Name }}-{{ . }}
  {{- if has . $.Values.tenants }}
  labels: {operator.test/tenant: {{ . }}}
  {{- end }}
{{- end }}
