{{- if ne .Values.mode "split" }}
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  {{- include "emco.metadata" (list $ "data") | nindent 2 }}
  annotations:
    helm.sh/resource-policy: keep
spec:
  accessModes: [ReadWriteOnce]
  {{- with .Values.volume.storageClass }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources:
    requests: {storage: {{ quote .Values.volume.size }}}
{{- end }}
