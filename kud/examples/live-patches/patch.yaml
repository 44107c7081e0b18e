# Gives an external address to each Service that is annotated as public, whoever made it.
# After ../traffic/shop.yaml: emcoctl apply -f patch.yaml -v values.yaml, then plan and update the group.
version: emco/v2
resourceContext:
  anchor: {{.Group}}/generic-k8s-intents
metadata:
  name: expose
---
version: emco/v2
resourceContext:
  anchor: {{.Group}}/generic-k8s-intents/expose/resources
metadata:
  name: public
spec:
  appname: {{.App}}
  newobject: "false"
  resourcegvk: {apiversion: v1, kind: Service}
  updateAny: true
  selector:
    - annotations: {example.com/public: {{printf "%q" .Mark}}}
---
version: emco/v2
resourceContext:
  anchor: {{.Group}}/generic-k8s-intents/expose/resources/public/customizations
metadata:
  name: address
spec:
  clusterspecific: "false"
  clusterinfo: {scope: label, clusterprovider: local, mode: allow}
  patchType: json
  patchJson:
    - {op: add, path: /spec/externalIPs, value: [192.0.2.10]}
---
version: emco/v2
resourceContext:
  anchor: {{.Group}}/intents
metadata:
  name: expose
spec:
  intent:
    gac: expose
