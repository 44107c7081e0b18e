apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}-web
spec:
  replicas: 2
  selector:
    matchLabels: {app: {{ .Release.Name }}-web}
  template:
    metadata:
      labels: {app: {{ .Release.Name }}-web}
    spec:
      nodeSelector: {kubernetes.io/os: linux}
      containers:
        - name: web
          image: web:2
          resources:
            limits: {memory: 64Mi}
          env:
            - {name: LEVEL, value: {{ .Values.level }}}
            - {name: EMPTY, value: filled}
        # Helm cannot patch namesakes into or out of a list, so their container has another name here.
        - name: tidy-agent
          image: agent:2
          env:
            - {name: MODE, value: second}
          ports:
            - {name: http, containerPort: 9090}
