apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}-firewall
spec:
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/instance: {{ .Release.Name }}
      app.kubernetes.io/name: firewall
  template:
    metadata:
      labels:
        app.kubernetes.io/instance: {{ .Release.Name }}
        app.kubernetes.io/name: firewall
      annotations:
        # HAProxy reads its rules once, so new rules need a new pod.
        checksum/rules: {{ include (print $.Template.BasePath "/rules.yaml") . | sha256sum }}
    spec:
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 2
      containers:
        - name: firewall
          image: {{ .Values.image }}
          readinessProbe:
            httpGet: {port: 8404, path: /healthz}
          volumeMounts:
            - {name: rules, mountPath: /usr/local/etc/haproxy, readOnly: true}
      volumes:
        - name: rules
          configMap:
            name: {{ .Release.Name }}-firewall
