{{- range $part := include "emco.parts" . | splitList " " }}
{{- $this := list $ $part }}
{{- $secrets := include "emco.secrets" $this | fromYaml }}
{{- $scheme := ternary "HTTP" "HTTPS" (eq $part "rsync") }}
---
# It has no role: EMCO reaches clusters only by the kubeconfigs that it is given.
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "emco.metadata" $this | nindent 2 }}
automountServiceAccountToken: false
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "emco.metadata" $this | nindent 2 }}
spec:
  {{- if eq $part "server" }}
  replicas: 1
  strategy: {type: Recreate}
  {{- else }}
  replicas: {{ get $.Values.replicas $part | int }}
  {{- end }}
  selector:
    matchLabels:
      {{- include "emco.selector" $this | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "emco.selector" $this | nindent 8 }}
      annotations: {{ toJson $.Values.podAnnotations }}
    spec:
      serviceAccountName: {{ include "emco.prefix" $ }}-{{ $part }}
      automountServiceAccountToken: false
      enableServiceLinks: false
      imagePullSecrets: {{ toJson $.Values.image.pullSecrets }}
      nodeSelector: {{ toJson $.Values.nodeSelector }}
      tolerations: {{ toJson $.Values.tolerations }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "emco.selector" $this | nindent 14 }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: emco
          image: {{ print $.Values.image.repository ":" ($.Values.image.tag | default $.Chart.AppVersion) | quote }}
          imagePullPolicy: {{ $.Values.image.pullPolicy }}
          args:
            {{- include "emco.args" $this | nindent 12 }}
          ports:
            - {name: http, containerPort: 9015}
          {{- if eq $part "rsync" }}
            - {name: grpc, containerPort: 9031}
          env:
            - name: POD_IP
              valueFrom: {fieldRef: {fieldPath: status.podIP}}
          {{- end }}
          startupProbe:
            httpGet: {path: /healthz, port: http, scheme: {{ $scheme }}}
            periodSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: {path: /healthz, port: http, scheme: {{ $scheme }}}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http, scheme: {{ $scheme }}}
            periodSeconds: 5
            timeoutSeconds: 5
          lifecycle:
            # Requests keep coming until every node has seen the pod leave its Service.
            preStop: {sleep: {seconds: 5}}
          resources: {{ toJson $.Values.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            {{- if eq $part "server" }}
            - {name: data, mountPath: /var/lib/emco}
            {{- end }}
            {{- range $folder, $_ := $secrets }}
            - {name: {{ $folder }}, mountPath: /etc/emco/{{ $folder }}, readOnly: true}
            {{- end }}
      volumes:
        - {name: tmp, emptyDir: {}}
        {{- if eq $part "server" }}
        - name: data
          persistentVolumeClaim: {claimName: {{ include "emco.prefix" $ }}-data}
        {{- end }}
        {{- range $folder, $name := $secrets }}
        - name: {{ $folder }}
          secret: {secretName: {{ quote $name }}, defaultMode: 0440}
        {{- end }}
{{- end }}
