apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}-facts
data:
  release: "revision={{ .Release.Revision }} install={{ .Release.IsInstall }} upgrade={{ .Release.IsUpgrade }}"
  template: {{ .Template.Name }}
  kubernetes: {{ .Capabilities.KubeVersion.Version | quote }}
  minor: {{ .Capabilities.KubeVersion.Minor | quote }}
  {{- range list "k8s.cni.cncf.io/v1" "k8s.cni.cncf.io/v1/NetworkAttachmentDefinition" "apps/v1/Deployment" "policy/v1beta1" "absent.test/v1" }}
  has.{{ replace "/" "_" . }}: {{ $.Capabilities.APIVersions.Has . | quote }}
  {{- end }}
  absent: {{ lookup "v1" "Secret" .Release.Namespace (print .Release.Name "-absent") | toJson | quote }}
  nodes: "{{ range (lookup "v1" "Node" "" "").items }}{{ .metadata.name }};{{ end }}"
