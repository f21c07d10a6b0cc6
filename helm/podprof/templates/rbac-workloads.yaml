{{- $name := include "podprof.name" . }}
# The owners of pods: how many pods a CaptureSet should wait for, their ranks, and a report's owners.
# list and watch: podprof.dev/watch on an owner.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-workloads
  labels:
    {{- include "podprof.labels" . | nindent 4 }}
rules:
  - {apiGroups: [batch], resources: [jobs, cronjobs], verbs: [get, list, watch]}
  - {apiGroups: [apps], resources: [statefulsets, deployments, replicasets, daemonsets], verbs: [get, list, watch]}
  - {apiGroups: [jobset.x-k8s.io], resources: [jobsets], verbs: [get, list, watch]}
  - {apiGroups: [trainer.kubeflow.org], resources: [trainjobs], verbs: [get, list, watch]}
  - {apiGroups: [kubeflow.org], resources: [pytorchjobs, tfjobs, mpijobs, jaxjobs, xgboostjobs], verbs: [get, list, watch]}
  - {apiGroups: [ray.io], resources: [rayclusters, rayjobs], verbs: [get, list, watch]}
  - {apiGroups: [leaderworkerset.x-k8s.io], resources: [leaderworkersets], verbs: [get, list, watch]}
  - {apiGroups: [batch.volcano.sh], resources: [jobs], verbs: [get, list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}-workloads
  labels:
    {{- include "podprof.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}-workloads}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ .Release.Namespace | quote }}}
