# One document of each shape.
---
version: emco/v2
resourceContext:
  anchor: projects
metadata :
  name: {{.Project}}
  description: Café & more
---
resourceContext:
  anchor: cluster-providers/acme/clusters/oslo/labels
label-name: edge
---
resourceContext:
  anchor: cluster-providers/acme/clusters/oslo/apply
---
resourceContext:
  anchor: projects/{{.Project}}/logical-clouds/admin/instantiate
---
resourceContext:
  anchor: projects/{{.Project}}/composite-apps
metadata:
  name: store
spec:
  version: {{.Store.Version}}
{{- range .Store.Apps}}
---
resourceContext:
  anchor: projects/{{$.Project}}/composite-apps/store/{{$.Store.Version}}/apps
metadata:
  name: {{.}}
file:
  testdata/chart.txt
{{- end}}
---
resourceContext:
  anchor: projects/{{.Project}}/composite-apps/store/v1/deployment-intent-groups/rollout/approve
---
resourceContext:
  anchor: projects/{{.Project}}/composite-apps/store/v1/deployment-intent-groups/rollout/instantiate
---
resourceContext:
  anchor: projects/{{.Project}}/composite-apps/store/v1/deployment-intent-groups/rollout/status?output=all
