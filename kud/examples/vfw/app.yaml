# The three apps with their interfaces, on every cluster that has the label "edge".
{{- $app := printf "projects/%s/composite-apps/vfw/v1" .Name}}
{{- $group := printf "%s/deployment-intent-groups/edge" $app}}
version: emco/v2
resourceContext:
  anchor: projects/{{.Name}}/composite-apps
metadata:
  name: vfw
spec:
  version: v1
---
version: emco/v2
resourceContext:
  anchor: {{$app}}/composite-profiles
metadata:
  name: standard

{{- range .Apps}}
---
version: emco/v2
resourceContext:
  anchor: {{$app}}/apps
metadata:
  name: {{.Name}}
file: {{printf "%s/%s.tar.gz" $.Archives .Name | printf "%q"}}
---
version: emco/v2
resourceContext:
  anchor: {{$app}}/composite-profiles/standard/profiles
metadata:
  name: {{.Name}}
spec:
  app-name: {{.Name}}
file: {{printf "%s/profile.tar.gz" $.Archives | printf "%q"}}
{{- end}}
---
version: emco/v2
resourceContext:
  anchor: {{$app}}/deployment-intent-groups
metadata:
  name: edge
spec:
  profile: standard
  version: {{.Name}} # the Helm release name
  logical-cloud: admin
  override-values: []
---
version: emco/v2
resourceContext:
  anchor: {{$group}}/generic-placement-intents
metadata:
  name: placement
---
version: emco/v2
resourceContext:
  anchor: {{$group}}/network-controller-intent
metadata:
  name: wiring

{{- range $workload := .Apps}}
---
version: emco/v2
resourceContext:
  anchor: {{$group}}/generic-placement-intents/placement/app-intents
metadata:
  name: {{.Name}}
spec:
  app-name: {{.Name}}
  intent:
    allOf:
      - provider-name: {{$.Name}}
        cluster-label-name: edge
---
version: emco/v2
resourceContext:
  anchor: {{$group}}/network-controller-intent/wiring/workload-intents
metadata:
  name: {{.Name}}
spec:
  application-name: {{.Name}}
  workload-resource: {{$.Name}}-{{.Name}} # as rendered, with the release's prefix
  type: Deployment
{{- range .Interfaces}}
---
version: emco/v2
resourceContext:
  anchor: {{$group}}/network-controller-intent/wiring/workload-intents/{{$workload.Name}}/interfaces
metadata:
  name: {{.Network}}
spec:
  interface: {{.Device}}
  name: {{$.Name}}-{{.Network}}
  defaultGateway: "false"
  ipAddress: {{.Address}}
{{- end}}
{{- end}}
---
version: emco/v2
resourceContext:
  anchor: {{$group}}/intents
metadata:
  name: intents
spec:
  intent:
    genericPlacementIntent: placement
    ovnaction: wiring
---
version: emco/v2
resourceContext:
  anchor: {{$group}}/approve
---
version: emco/v2
resourceContext:
  anchor: {{$group}}/instantiate
