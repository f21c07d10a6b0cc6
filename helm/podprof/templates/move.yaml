{{- $name := include "podprof.name" . }}
# The controller notes on the claim of its volume how far the move to a bucket is.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
{{ include "podprof.metadata" (list . "-move") }}
rules:
  - {apiGroups: [""], resources: [persistentvolumeclaims], resourceNames: [{{ $name }}-reports], verbs: [get, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
{{ include "podprof.metadata" (list . "-move") }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}-move}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ .Release.Namespace | quote }}}
{{- if eq (include "podprof.move" .) "true" }}
{{- $pod := include "podprof.movePod" . }}
---
apiVersion: batch/v1
kind: Job
{{- /* A Job's pod cannot be changed, so another pod is another Job. */}}
{{ include "podprof.metadata" (list . (printf "-move-%s" (sha256sum $pod | trunc 6))) }}
spec:
  backoffLimit: 1000
  {{- /* Its pod keeps the claim from being deleted. A GitOps tool would only make it again. */}}
  {{- if ne (dig "volume" "move" "auto" .Values.storage | toString) "true" }}
  ttlSecondsAfterFinished: 3600
  {{- end }}
  template:
    {{- $pod | nindent 4 }}
{{- end }}

{{- define "podprof.movePod" -}}
metadata:
  labels:
    app.kubernetes.io/name: podprof-move
    app.kubernetes.io/instance: {{ .Release.Name | quote }}
    {{- include "podprof.identityLabel" . | nindent 4 }}
  annotations:
    checksum/config: {{ include "podprof.config" . | sha256sum }}
    {{- with .Values.controller.podAnnotations }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  restartPolicy: OnFailure
  # A file appears in the bucket whole or not at all, and the next pod goes on from there.
  terminationGracePeriodSeconds: 1
  {{- include "podprof.podSettings" . | nindent 2 }}
  containers:
    - name: move
      image: {{ .Values.image | quote }}
      imagePullPolicy: {{ .Values.imagePullPolicy }}
      command: [podprof-controller, move]
      {{- with .Values.controller.env }}
      env: {{ toJson . }}
      {{- end }}
      {{- with .Values.storage.existingSecret }}
      envFrom: [{secretRef: {name: {{ quote . }}}}]
      {{- end }}
      resources: {{ toJson .Values.controller.resources }}
      terminationMessagePolicy: FallbackToLogsOnError
      {{- include "podprof.containerSecurity" . | nindent 6 }}
      volumeMounts:
        - {name: config, mountPath: /etc/podprof, readOnly: true}
        - {name: reports, mountPath: /var/lib/podprof, readOnly: true}
        {{- if .Values.storage.existingSecret }}
        - {name: storage-keys, mountPath: /var/run/podprof/storage, readOnly: true}
        {{- end }}
  volumes:
    - name: config
      configMap: {name: {{ include "podprof.name" . }}}
    - name: reports
      persistentVolumeClaim: {claimName: {{ include "podprof.name" . }}-reports}
    {{- with .Values.storage.existingSecret }}
    - name: storage-keys
      secret: {secretName: {{ quote . }}}
    {{- end }}
{{- end }}
