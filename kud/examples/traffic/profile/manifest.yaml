version: v1
type:
  values: values.yaml
