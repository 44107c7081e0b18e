apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: networkchainings.k8s.plugin.opnfv.org
spec:
  group: k8s.plugin.opnfv.org
  scope: Namespaced
  names: {kind: NetworkChaining, plural: networkchainings}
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
              required: [chainType, routingSpec]
              properties:
                chainType: {type: string, enum: [Routing]}
                routingSpec:
                  type: object
                  required: [namespace, networkChain, left, right]
                  properties:
                    namespace: {type: string}
                    networkChain: {type: string}
                    left: &ends
                      type: array
                      items:
                        type: object
                        required: [networkName, gatewayIp]
                        properties:
                          networkName: {type: string}
                          gatewayIp: {type: string}
                          subnet: {type: string}
                          podSelector: &selector
                            type: object
                            properties:
                              matchLabels: {type: object, additionalProperties: {type: string}}
                              matchExpressions:
                                type: array
                                items:
                                  type: object
                                  required: [key, operator]
                                  properties:
                                    key: {type: string}
                                    operator: {type: string}
                                    values: {type: array, items: {type: string}}
                          namespaceSelector: *selector
                    right: *ends
