apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}-operator
spec:
  replicas: 1
  selector:
    matchLabels: {app: {{ .Release.Name }}-operator}
  template:
    metadata:
      labels: {app: {{ .Release.Name }}-operator}
    spec:
      serviceAccountName: {{ .Release.Name }}-operator
      containers:
        - name: manager
          image: operator:{{ .Chart.Version }}
          args: ["--tenants={{ join "," .Values.tenants }}"]
