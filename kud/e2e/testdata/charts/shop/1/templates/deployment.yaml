apiVersion: apps/v1
kind: Deployment
metadata: {{- include "toolbox.metadata" . | nindent 2 }}
spec:
  selector:
    matchLabels: {{- include "toolbox.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "toolbox.labels" . | nindent 8 }}
      annotations:
        checksum/config: {{ include (print .Template.BasePath "/config.yaml") . | sha256sum }}
        {{- tpl (toYaml .Values.podAnnotations) . | nindent 8 }}
    spec:
      initContainers:
        - {name: prepare, image: {{ include "toolbox.image" . }}}
      containers:
        - name: shop
          image: {{ include "toolbox.image" . }}
          args: [serve, --legacy]
          env:
            - {name: LEGACY, value: "true"}
            - name: PASSWORD
              valueFrom:
                secretKeyRef: {name: {{ .Release.Name }}-orders, key: password}
          ports:
            - {name: http, containerPort: 8080}
            - {name: debug, containerPort: 6060}
          livenessProbe:
            httpGet: {path: /, port: http}
          resources: {{- toYaml .Values.resources | nindent 12 }}
          volumeMounts:
            - {name: config, mountPath: /etc/shop}
      volumes:
        - name: config
          configMap: {name: {{ include "toolbox.name" . }}, defaultMode: 0440}
