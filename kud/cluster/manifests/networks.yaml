apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: networks.k8s.plugin.opnfv.org
spec:
  group: k8s.plugin.opnfv.org
  scope: Namespaced
  names: {kind: Network, plural: networks}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            status:
              type: object
              required: [state]
              properties:
                state: {type: string}
            spec:
              type: object
              required: [cniType, ipv4Subnets]
              properties:
                cniType: {type: string}
                ipv4Subnets: &subnets
                  type: array
                  items:
                    type: object
                    required: [name, subnet]
                    properties:
                      name: {type: string}
                      subnet: {type: string}
                      gateway: {type: string}
                      excludeIps: {type: string}
                ipv6Subnets: *subnets
                dns:
                  type: object
                  properties:
                    nameservers: &strings {type: array, items: {type: string}}
                    domain: {type: string}
                    search: *strings
                    options: *strings
                routes:
                  type: array
                  items:
                    type: object
                    required: [dst]
                    properties:
                      dst: {type: string}
                      gw: {type: string}
