apiVersion: apps/v1
kind: StatefulSet
metadata: {{- include "toolbox.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  serviceName: {{ include "toolbox.name" . }}
  selector:
    matchLabels: {{- include "toolbox.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "toolbox.labels" . | nindent 8 }}
      annotations:
        checksum/secret: {{ include (print .Template.BasePath "/secret.yaml") . | sha256sum }}
    spec:
      containers:
        - name: store
          image: {{ include "toolbox.image" . }}
          volumeMounts:
            - {name: data, mountPath: /data}
      {{- if not .Values.persistent }}
      volumes:
        - {name: data, emptyDir: {}}
      {{- else }}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 1Gi}
      {{- end }}
