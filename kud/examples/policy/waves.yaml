# The shop of ../traffic goes to one cluster first, and comes back if that is not ready in time.
version: emco/v2
resourceContext:
  anchor: projects/{{.Name}}/composite-apps/shop/v1/deployment-intent-groups/live/policy
spec:
  apiVersion: v1alpha1
  strategies:
    waves: {sizes: [1, 100%], deadline: 1m}
    autoRollback: {}
