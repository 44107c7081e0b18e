apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}-web
  namespace: ""
  creationTimestamp: null
  annotations:
  labels: {}
spec:
  replicas: 3
  replicas: 1
  serviceName: belongs-to-a-statefulset
  strategy: {}
  selector:
    matchLabels: {app: {{ .Release.Name }}-web}
  template:
    metadata:
      creationTimestamp: null
      labels:
        app: {{ .Release.Name }}-web
        tier: back
        tier: front
    spec:
      affinity: {}
      nodeSelector: {}
      tolerations: []
      imagePullSecrets:
      priorityClassName: ""
      containers:
        - name: web
          image: web:1
          imagePullPolicy: ""
          terminationGracePeriodSeconds: 5
          securityContext:
            fsGroup: 1000
            runAsUser: 1000
          resources:
            limits:
          env:
            - {name: LEVEL, value: {{ .Values.level }}}
            - {name: EMPTY, value: ""}
            - name: UNSET
              value:
        - name: agent
          image: agent:1
          env:
            - {name: MODE, value: first}
            - {name: BETWEEN, value: $(MODE)}
            - {name: MODE, value: second}
          ports:
            - {name: http, containerPort: 8080}
            - {name: metrics, containerPort: 8080}
status:
  replicas: 9
