apiVersion: v1
kind: Secret
metadata:
  name: {{ .Release.Name }}-licence
  annotations: {helm.sh/resource-policy: keep}
data:
  key: {{ b64enc .Chart.Version }}
