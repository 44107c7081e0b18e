apiVersion: apps/v1
kind: Deployment
metadata: {{- include "toolbox.metadata" . | nindent 2 }}
spec:
  strategy:
    rollingUpdate: {maxSurge: 2}
  selector:
    matchLabels: {{- include "toolbox.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "toolbox.labels" . | nindent 8 }}
      annotations:
        checksum/config: {{ include (print .Template.BasePath "/config.yaml") . | sha256sum }}
    spec:
      containers:
        - name: shop
          image: {{ include "toolbox.image" . }}
          args: [serve]
          env:
            - {name: USER, value: orders}
            - name: PASSWORD
              valueFrom:
                secretKeyRef: {name: {{ .Release.Name }}-orders, key: password}
            - {name: LOGIN, value: "$(USER):$(PASSWORD)"}
          ports:
            - {name: http, containerPort: 8081}
          livenessProbe:
            tcpSocket: {port: http}
          resources: {{- toYaml .Values.resources | nindent 12 }}
          volumeMounts:
            - {name: config, mountPath: /etc/shop, readOnly: true}
        - {name: metrics, image: {{ .Values.global.registry }}/metrics:1}
      volumes:
        - name: config
          projected:
            sources:
              - configMap: {name: {{ include "toolbox.name" . }}}
