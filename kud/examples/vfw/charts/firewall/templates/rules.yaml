apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}-firewall
data:
  haproxy.cfg: |
    global
      maxconn 256

    defaults
      timeout connect 2s
      timeout client 30s
      timeout server 30s

    listen filter
      mode tcp
      bind :8080
      tcp-request connection reject unless { src {{ .Values.allow }} }
      server sink {{ .Values.sink }}:8080

    frontend management
      mode http
      bind :8404
      monitor-uri /healthz
      stats enable
      stats uri /
