apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: providernetworks.k8s.plugin.opnfv.org
spec:
  group: k8s.plugin.opnfv.org
  scope: Namespaced
  names: {kind: ProviderNetwork, plural: providernetworks}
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
              required: [cniType, ipv4Subnets, providerNetType]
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
                # The enums refuse at once what the real controller would only fail on later.
                providerNetType: {type: string, enum: [VLAN, DIRECT]}
                vlan:
                  type: object
                  required: [vlanId, vlanNodeSelector, providerInterfaceName]
                  properties:
                    vlanId: {type: string}
                    vlanNodeSelector: &selector {type: string, enum: [all, any, specific]}
                    providerInterfaceName: {type: string}
                    logicalInterfaceName: {type: string}
                    nodeLabelList: *strings
                direct:
                  type: object
                  required: [directNodeSelector, providerInterfaceName]
                  properties:
                    directNodeSelector: *selector
                    providerInterfaceName: {type: string}
                    nodeLabelList: *strings
