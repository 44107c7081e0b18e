apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: sink-budget
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: sink
