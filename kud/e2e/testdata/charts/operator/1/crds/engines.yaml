# This folder is not rendered, so the test itself fills in the release's name.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: engines.RELEASE.test
spec:
  group: RELEASE.test
  scope: Cluster
  names: {kind: Engine, plural: engines}
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          description: "{{ not a template }}"
          properties:
            spec:
              type: object
              properties:
                mode: {type: string, default: safe}
                tenants: {type: array, items: {type: string}}
                tuning: {type: object, x-kubernetes-preserve-unknown-fields: true}
