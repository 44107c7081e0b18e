metadata:
  labels:
    size: small
spec:
  revisionHistoryLimit: 2
