# The attachment through which Multus calls the ovn4nfv CNI.
apiVersion: k8s.cni.cncf.io/v1
kind: NetworkAttachmentDefinition
metadata:
  name: ovn-networkobj
  namespace: default
spec:
  config: '{"cniVersion":"0.3.1","name":"ovn4nfv-k8s-plugin","type":"ovn4nfvk8s-cni"}'
