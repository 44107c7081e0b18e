# Gives an external address to each Service that is annotated as public, whoever made it.
# The group must exist, and its intents must have the key gac: expose.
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
    - annotations: {example.com/public: {{.Mark}}}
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
