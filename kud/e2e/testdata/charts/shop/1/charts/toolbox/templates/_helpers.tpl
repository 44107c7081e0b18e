{{- define "toolbox.name" -}}
{{ printf "%s-%s" .Release.Name .Chart.Name | trunc 63 | trimSuffix "-" }}
{{- end }}

{{- define "toolbox.selector" -}}
app.kubernetes.io/name: {{ .Chart.Name }}
app.kubernetes.io/instance: {{ .Release.Name }}
{{- end }}

{{- define "toolbox.labels" -}}
{{ include "toolbox.selector" . }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ .Chart.Name }}-{{ .Chart.Version }}
{{ toYaml .Values.global.labels }}
{{- end }}

{{- define "toolbox.metadata" -}}
name: {{ include "toolbox.name" . }}
namespace: {{ .Release.Namespace }}
labels: {{- include "toolbox.labels" . | nindent 2 }}
{{- end }}

{{- define "toolbox.image" -}}
{{ .Values.global.registry }}/{{ required "an image needs a name" .Values.image.name }}:{{ .Values.image.tag | default .Chart.AppVersion }}
{{- end }}

{{/* A new password is not random, so that two clusters agree, but no two revisions would make the same. */}}
{{- define "toolbox.password" -}}
{{- $live := lookup "v1" "Secret" .Release.Namespace (include "toolbox.name" .) -}}
{{ dig "data" "password" (printf "born-%d" .Release.Revision | b64enc) $live }}
{{- end }}
