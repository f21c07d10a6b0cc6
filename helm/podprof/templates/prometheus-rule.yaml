{{- $rule := .Values.prometheusRule | default dict }}
{{- if $rule.enabled }}
{{- $job := "{{ $labels.namespace }}/{{ $labels.workload }}" }}
{{- $find := "kubectl get captures,capturesets -n {{ $labels.namespace }} -l podprof.dev/incident={{ $labels.kind }} -o wide" }}
{{- $alerts := list
  (list "hang" "PodprofJobHung" "has stopped making progress" "critical")
  (list "slowdown" "PodprofJobSlowed" "is much slower than it was" "warning")
  (list "crash" "PodprofJobCrashed" "has crashed" "critical")
  (list "memory" "PodprofJobLeaksMemory" "will reach its memory limit" "warning") }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
{{ include "podprof.metadata" (list . "") }}
    {{- with $rule.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  groups:
    - name: podprof-incidents
      rules:
        {{- range $alerts }}
        {{- $kind := index . 0 }}
        - alert: {{ index . 1 }}
          # The range bridges a change of leader. The second half catches one that was over between two scrapes.
          expr: >-
            max by (namespace, workload, kind) (max_over_time(podprof_incidents_open{kind="{{ $kind }}"}[3m])) > 0
            or time() - max by (namespace, workload, kind) (max_over_time(podprof_incident_timestamp_seconds{kind="{{ $kind }}"}[5m])) < 300
          labels:
            severity: {{ get ($rule.severity | default dict) $kind | default (index . 3) | quote }}
          annotations:
            summary: {{ printf "%s %s." $job (index . 2) | quote }}
            description: {{ printf "This shows the verdict and the report: %s" $find | quote }}
        {{- end }}
{{- end }}
