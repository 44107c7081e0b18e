# Works out policies from a day of flows, for the shop of ../traffic/shop.yaml. It takes ../traffic/values.yaml.
version: emco/v2
resourceContext:
  anchor: projects/{{.Name}}/composite-apps/shop/v1/deployment-intent-groups/live/policy-recommendations
metadata:
  name: day
spec:
  jobType: initial
  policyType: k8s-np
  startTime: "2026-03-01T00:00:00Z"
  endTime: "2026-03-02T00:00:00Z"
  nsAllowList: [kube-system]
  excludeLabels: true
file: flows.csv
