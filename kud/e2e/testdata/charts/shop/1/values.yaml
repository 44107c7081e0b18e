global:
  registry: images.test
  labels: {team: retail}
tags: {history: false}
image: {name: shop, tag: ""}
greeting: "Welcome to {{ .Release.Name }} in {{ .Release.Namespace }}"
uploadLimit: 10485760
podAnnotations:
  shop.test/chart: "{{ .Chart.Name }}"
resources:
  requests: {cpu: 0.1, memory: 1024Mi}
  limits: {memory: 2Gi}
autoscaling: {max: 3}
ingress: {enabled: true, host: "{{ .Release.Name }}.shop.test"}
extraObjects: []
orders:
  service: {port: 5432}
cache:
  enabled: true
  persistent: false
