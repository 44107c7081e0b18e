{{- /*
Takes (list $ (dict SECRET NAMES ...)). The Secrets share an authority, whose key is
thrown away, so they are kept only while all of them exist.
*/}}
{{- define "emco.certificates" }}
{{- $root := first . }}{{ $wanted := last . }}{{ $data := dict }}
{{- range $secret, $_ := $wanted }}
{{- with lookup "v1" "Secret" $root.Release.Namespace (print (include "emco.prefix" $root) "-" $secret) }}
{{- $_ := set $data $secret .data }}
{{- end }}
{{- end }}
{{- if lt (len $data) (len $wanted) }}
{{- $ca := genCA "emco" 3650 }}
{{- range $secret, $names := $wanted }}
{{- $pair := genSignedCert (first $names) nil $names 3650 $ca }}
{{- $_ := set $data $secret (dict "ca.crt" (b64enc $ca.Cert) "tls.crt" (b64enc $pair.Cert) "tls.key" (b64enc $pair.Key)) }}
{{- end }}
{{- end }}
{{- range $secret, $entries := $data }}
---
apiVersion: v1
kind: Secret
type: kubernetes.io/tls
metadata:
  {{- include "emco.metadata" (list $root $secret) | nindent 2 }}
data: {{ toJson $entries }}
{{- end }}
{{- end }}

{{- if not .Values.tls.secret }}
{{- $names := concat (list "localhost") .Values.tls.hosts }}
{{- range without (include "emco.parts" . | splitList " ") "rsync" }}
{{- $service := print (include "emco.prefix" $) "-" . }}
{{- $names = concat $names (list $service (print $service "." $.Release.Namespace ".svc")) }}
{{- end }}
{{- include "emco.certificates" (list $ (dict "tls" $names)) }}
{{- end }}

{{- if and (eq .Values.mode "split") (not .Values.grpc.serverSecret) }}
{{- include "emco.certificates" (list $ (dict "grpc-server" (list "emco-rsync") "grpc-client" (list "emco-client"))) }}
{{- end }}
