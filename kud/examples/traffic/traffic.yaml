# Only the shop's web pods, and backups from elsewhere, may reach its database. Apply shop.yaml first.
{{- $group := printf "projects/%s/composite-apps/shop/v1/deployment-intent-groups/live" .Name}}
version: emco/v2
resourceContext:
  anchor: {{$group}}/traffic-group-intents
metadata:
  name: {{.Name}}
---
version: emco/v2
resourceContext:
  anchor: {{$group}}/traffic-group-intents/{{.Name}}/inbound-intents
metadata:
  name: db
spec:
  appName: db
  appLabel: app.kubernetes.io/name={{.Name}}-db
  serviceName: db
  port: 5432
  protocol: TCP
---
version: emco/v2
resourceContext:
  anchor: {{$group}}/traffic-group-intents/{{.Name}}/inbound-intents/db/clients
metadata:
  name: web
spec:
  appName: web
  appLabel: app.kubernetes.io/name={{.Name}}-web
  serviceName: web
  namespaces: []
  cidrs: [192.0.2.0/28] # the backup hosts
---
version: emco/v2
resourceContext:
  anchor: {{$group}}/intents
metadata:
  name: traffic
spec:
  intent:
    dtc: {{.Name}}
---
version: emco/v2
resourceContext:
  anchor: {{$group}}/update
