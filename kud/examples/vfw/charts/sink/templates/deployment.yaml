apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}-sink
spec:
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/instance: {{ .Release.Name }}
      app.kubernetes.io/name: sink
  template:
    metadata:
      labels:
        app.kubernetes.io/instance: {{ .Release.Name }}
        app.kubernetes.io/name: sink
    spec:
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 2
      containers:
        - name: sink
          image: {{ .Values.image }}
          command: [sh, -c, 'mkdir -p /tmp/www && echo "the sink answers" >/tmp/www/index.html && exec httpd -f -v -p 8080 -h /tmp/www']
          readinessProbe:
            tcpSocket: {port: 8080}
