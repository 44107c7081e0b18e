# Adds a ConfigMap and a PodDisruptionBudget to an app, and patches its Deployment.
# After the vfw example: emcoctl apply -f actions.yaml -v values.yaml
{{- $resources := printf "%s/generic-k8s-intents/extras/resources" .Group}}
version: emco/v2
resourceContext:
  anchor: {{.Group}}/generic-k8s-intents
metadata:
  name: extras
---
version: emco/v2
resourceContext:
  anchor: {{$resources}}
metadata:
  name: pages
spec:
  app: {{.App}}
  newObject: true
  resourceGVK: {apiVersion: v1, kind: ConfigMap, name: {{.Deployment}}-pages}
---
version: emco/v2
resourceContext:
  anchor: {{$resources}}/pages/customizations
metadata:
  name: content
spec:
  clusterSpecific: false
  clusterInfo: {scope: label, clusterProvider: {{.Provider}}, mode: allow}
  configMapOptions:
    dataKeyOptions:
      - {fileName: notice.txt, keyName: index.html}
files: [files/notice.txt]
---
version: emco/v2
resourceContext:
  anchor: {{$resources}}
metadata:
  name: budget
spec:
  app: {{.App}}
  newObject: true
  resourceGVK: {apiVersion: policy/v1, kind: PodDisruptionBudget, name: sink-budget}
file: files/budget.yaml
---
version: emco/v2
resourceContext:
  anchor: {{$resources}}
metadata:
  name: workload
spec:
  app: {{.App}}
  newObject: false
  resourceGVK: {apiVersion: apps/v1, kind: Deployment, name: {{.Deployment}}}
---
version: emco/v2
resourceContext:
  anchor: {{$resources}}/workload/customizations
metadata:
  name: large
spec:
  clusterSpecific: true
  clusterInfo: {scope: name, clusterProvider: {{.Provider}}, cluster: {{.Large}}, mode: allow}
  patchType: json
  patchJson:
    - {op: add, path: /spec/revisionHistoryLimit, value: 20}
---
version: emco/v2
resourceContext:
  anchor: {{$resources}}/workload/customizations
metadata:
  name: others
spec:
  clusterSpecific: true
  clusterInfo: {scope: name, clusterProvider: {{.Provider}}, cluster: {{.Large}}, mode: deny}
  patchType: merge
files: [files/small.yaml]
---
version: emco/v2
resourceContext:
  anchor: {{.Group}}/intents
metadata:
  name: generic
spec:
  intent:
    gac: extras
---
version: emco/v2
resourceContext:
  anchor: {{.Group}}/update
