# No request matches: nothing serves the group.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: {{ .Release.Name }}-operator
webhooks:
  - name: check.operator.test
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Ignore
    {{- if semverCompare "<2" .Chart.Version }}
    timeoutSeconds: 3
    {{- end }}
    clientConfig:
      service: {name: {{ .Release.Name }}-operator, namespace: {{ .Release.Namespace }}, path: /check}
    rules:
      - {apiGroups: [unserved.test], apiVersions: [v1], operations: [CREATE], resources: [nothings]}
