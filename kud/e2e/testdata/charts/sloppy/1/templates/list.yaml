# Inside a List, and only there, Helm refuses unknown fields.
apiVersion: v1
kind: List
items:
  - apiVersion: v1
    kind: ConfigMap
    metadata:
      name: {{ .Release.Name }}-settings
      creationTimestamp: "2020-01-01T00:00:00Z"
    data:
      level: overwritten
      level: {{ .Values.level }}
      empty: ""
  - apiVersion: v1
    kind: Service
    metadata:
      name: {{ .Release.Name }}-web
    spec:
      type: ""
      clusterIP: ""
      externalIPs: []
      selector: {app: {{ .Release.Name }}-web}
      ports:
        - {name: http, port: 80, targetPort: 8080, nodePort: null}
    status:
      loadBalancer: {}
---
apiVersion: v1
kind: List
items: []
