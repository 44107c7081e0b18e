# Moves the firewall's management interface, and leaves its other two addresses as they are.
# That is the hard case: the new pod needs addresses that the old one still holds.
version: emco/v2
resourceContext:
  anchor: projects/{{.Name}}/composite-apps/vfw/v1/deployment-intent-groups/edge/network-controller-intent/wiring/workload-intents/firewall/interfaces
metadata:
  name: management
spec:
  interface: net3
  name: {{.Name}}-management
  defaultGateway: "false"
  ipAddress: 172.30.30.11
