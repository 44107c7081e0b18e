# A shop of two apps, both on every cluster. Nothing restricts their traffic yet.
{{- $app := printf "projects/%s/composite-apps/shop/v1" .Name}}
{{- $group := printf "%s/deployment-intent-groups/live" $app}}
version: emco/v2
resourceContext:
  anchor: cluster-providers
metadata:
  name: {{.Name}}
---
version: emco/v2
resourceContext:
  anchor: projects
metadata:
  name: {{.Name}}
---
version: emco/v2
resourceContext:
  anchor: projects/{{.Name}}/logical-clouds
metadata:
  name: admin
spec:
  level: "0"
{{- range .Clusters}}
---
version: emco/v2
resourceContext:
  anchor: cluster-providers/{{$.Name}}/clusters
metadata:
  name: {{.Name}}
file: {{printf "%q" .Kubeconfig}}
---
version: emco/v2
resourceContext:
  anchor: cluster-providers/{{$.Name}}/clusters/{{.Name}}/labels
label-name: networkpolicy-supported
---
version: emco/v2
resourceContext:
  anchor: projects/{{$.Name}}/logical-clouds/admin/cluster-references
metadata:
  name: {{.Name}}
spec:
  cluster-provider: {{$.Name}}
  cluster-name: {{.Name}}
{{- end}}
---
version: emco/v2
resourceContext:
  anchor: projects/{{.Name}}/logical-clouds/admin/instantiate
---
version: emco/v2
resourceContext:
  anchor: projects/{{.Name}}/composite-apps
metadata:
  name: shop
spec:
  version: v1
---
version: emco/v2
resourceContext:
  anchor: {{$app}}/composite-profiles
metadata:
  name: standard
---
version: emco/v2
resourceContext:
  anchor: {{$app}}/deployment-intent-groups
metadata:
  name: live
spec:
  profile: standard
  version: {{.Name}}
  logical-cloud: admin
---
version: emco/v2
resourceContext:
  anchor: {{$group}}/generic-placement-intents
metadata:
  name: placement
{{- range .Apps}}
---
version: emco/v2
resourceContext:
  anchor: {{$app}}/apps
metadata:
  name: {{.}}
file: charts/{{.}}
---
version: emco/v2
resourceContext:
  anchor: {{$app}}/composite-profiles/standard/profiles
metadata:
  name: {{.}}
spec:
  app-name: {{.}}
file: profile
---
version: emco/v2
resourceContext:
  anchor: {{$group}}/generic-placement-intents/placement/app-intents
metadata:
  name: {{.}}
spec:
  app-name: {{.}}
  intent:
    allOf:
      {{- range $.Clusters}}
      - {provider-name: {{$.Name}}, cluster-name: {{.Name}} }
      {{- end}}
{{- end}}
---
version: emco/v2
resourceContext:
  anchor: {{$group}}/intents
metadata:
  name: placement
spec:
  intent:
    genericPlacementIntent: placement
---
version: emco/v2
resourceContext:
  anchor: {{$group}}/approve
---
version: emco/v2
resourceContext:
  anchor: {{$group}}/instantiate
