# The database of the shop of ../traffic runs on one cluster, and moves when that is lost or drained.
version: emco/v2
resourceContext:
  anchor: projects/{{.Name}}/composite-apps/shop/v1/deployment-intent-groups/live/policy
spec:
  apiVersion: v1alpha2
  profiles:
    - name: database
      apps: [db]
      plugins:
        - {name: pick, args: {count: 1} }
        - {name: failover, args: {unreachableFor: 30s} }
        - {name: drain}
