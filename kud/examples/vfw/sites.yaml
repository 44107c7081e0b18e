# The clusters, their networks, and a project whose logical cloud spans them.
version: emco/v2
resourceContext:
  anchor: cluster-providers
metadata:
  name: {{.Name}}

{{- range .Clusters}}
{{- $anchor := printf "cluster-providers/%s/clusters/%s" $.Name .Name}}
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
  anchor: {{$anchor}}/labels
label-name: edge
{{- range $.Networks}}
---
version: emco/v2
resourceContext:
  anchor: {{$anchor}}/networks
metadata:
  name: {{$.Name}}-{{.Name}}
spec:
  cniType: ovn4nfv
  ipv4Subnets:
    - name: {{.Name}}
      subnet: {{.Subnet}}
      gateway: {{.Gateway}}
{{- end}}
---
version: emco/v2
resourceContext:
  anchor: {{$anchor}}/apply
{{- end}}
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
