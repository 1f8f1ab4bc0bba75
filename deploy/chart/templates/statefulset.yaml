{{- $cuda := eq .Values.backend "cuda" }}
{{- $secrets := dict }}
{{- with .Values.tls.secret }}
  {{- $_ := set $secrets "tls" (dict "name" . "keys" (list "tls.crt" "tls.key")) }}
{{- end }}
{{- range $volume, $source := dict "client-ca" .Values.tls.clientCa "tokens" .Values.tokens }}
  {{- with $source.secret }}
    {{- $_ := set $secrets $volume (dict "name" . "keys" (list $source.key)) }}
  {{- end }}
{{- end -}}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  {{- include "tensorreduce.metadata" . | nindent 2 }}
spec:
  serviceName: {{ include "tensorreduce.name" . }}
  replicas: {{ .Values.replicas }}
  # Replicas know nothing of each other, so they start together. Upgrades still go one by one.
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      {{- include "tensorreduce.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "tensorreduce.selector" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      {{- $scrape := ternary (dict "prometheus.io/scrape" "true" "prometheus.io/port" "9464") dict .Values.metrics.enabled }}
      {{- with merge dict .Values.podAnnotations $scrape }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      automountServiceAccountToken: false
      # Or a Service named reduced or tensorreduce would set variables with our programs' prefixes.
      enableServiceLinks: false
      terminationGracePeriodSeconds: {{ add .Values.drain.delaySeconds .Values.drain.timeoutSeconds 10 }}
      securityContext:
        {{- toYaml .Values.podSecurityContext | nindent 8 }}
      {{- range $name, $value := pick .Values "affinity" "imagePullSecrets" "nodeSelector" "priorityClassName" }}
      {{- with $value }}
      {{ $name }}: {{ toJson . }}
      {{- end }}
      {{- end }}
      {{- $tolerations := .Values.tolerations }}
      {{- if $cuda }}
        {{- $tolerations = append $tolerations (dict "key" "nvidia.com/gpu" "operator" "Exists" "effect" "NoSchedule") }}
      {{- with .Values.gpu.runtimeClassName }}
      runtimeClassName: {{ quote . }}
      {{- end }}
      {{- end }}
      {{- with $tolerations }}
      tolerations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "tensorreduce.selector" . | nindent 14 }}
      containers:
        - name: reduced
          image: {{ print .Values.image.repository ":" (.Values.image.tag | default .Chart.AppVersion) | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            {{- include "tensorreduce.flags" . | nindent 12 }}
          {{- $env := .Values.extraEnv | default list }}
          {{- if not .Values.state.enabled }}
            {{- /* The image's volume would end with the pod. This folder can't be made, so accumulator calls are refused. */}}
            {{- $env = prepend $env (dict "name" "XDG_STATE_HOME" "value" "/no-state-volume") }}
          {{- end }}
          {{- with $env }}
          env:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          ports:
            - {name: grpc, containerPort: 50051}
            - {name: health, containerPort: 50052}
            {{- if .Values.metrics.enabled }}
            - {name: metrics, containerPort: 9464}
            {{- end }}
          resources:
            {{- mergeOverwrite (include "tensorreduce.resources" . | fromYaml) .Values.resources | toYaml | nindent 12 }}
          # Kubelet's probes speak no TLS, so they have a port of their own.
          startupProbe:
            grpc: {port: 50052}
            periodSeconds: 1
            timeoutSeconds: 3
            failureThreshold: {{ .Values.startupSeconds }}
          readinessProbe:
            grpc: {port: 50052}
            periodSeconds: 5
            timeoutSeconds: 3
          livenessProbe:
            grpc: {port: 50052}
            periodSeconds: 10
            timeoutSeconds: 5
            # A restart drops stored tensors, so give a busy node a minute.
            failureThreshold: 6
          # So that `kubectl describe` says why a replica didn't start.
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            {{- /* Whole volumes: kubelet never updates a Secret that is mounted with a subPath. */}}
            {{- range $volume, $_ := $secrets }}
            - {name: {{ $volume }}, mountPath: /etc/tensorreduce/{{ $volume }}, readOnly: true}
            {{- end }}
            {{- if .Values.state.enabled }}
            - {name: state, mountPath: /var/lib/tensorreduce}
            {{- end }}
            {{- if .Values.dataRoot.claim }}
            - {name: data, mountPath: /data, subPath: {{ quote .Values.dataRoot.subPath }}, readOnly: true}
            {{- end }}
      volumes:
        {{- range $volume, $secret := $secrets }}
        - name: {{ $volume }}
          secret:
            secretName: {{ quote $secret.name }}
            defaultMode: 0440
            items:
              {{- range $secret.keys }}
              - {key: {{ quote . }}, path: {{ quote . }}}
              {{- end }}
        {{- end }}
        {{- with .Values.dataRoot.claim }}
        - name: data
          # Read-only here too, or kubelet would give every file on it to fsGroup.
          persistentVolumeClaim: {claimName: {{ quote . }}, readOnly: true}
        {{- end }}
  {{- if .Values.state.enabled }}
  volumeClaimTemplates:
    - metadata:
        name: state
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.state.storageClassName }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests:
            storage: {{ .Values.state.size }}
  {{- end }}
