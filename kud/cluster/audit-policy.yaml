apiVersion: audit.k8s.io/v1
kind: Policy
rules:
  - level: None
    users: [kud-controllers, kud-node, "system:apiserver"]
  # Access and token reviews are sent as creates, but store nothing.
  - level: None
    resources: [{group: authorization.k8s.io}, {group: authentication.k8s.io}]
  # A delete may carry its dry-run option in the body.
  - level: Request
    verbs: [delete, deletecollection]
  - level: Metadata
    verbs: [create, update, patch]
