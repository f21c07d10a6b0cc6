{{- $name := include "podprof.name" . }}
# The controller asks kubelets for pods' memory with this account's tokens. It cannot verify most
# kubelets' certificates, so it never sends them its own.
apiVersion: v1
kind: ServiceAccount
{{ include "podprof.metadata" (list . "-stats") }}
automountServiceAccountToken: false
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-stats
  labels:
    {{- include "podprof.labels" . | nindent 4 }}
rules:
  - {apiGroups: [""], resources: [nodes/stats], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}-stats
  labels:
    {{- include "podprof.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}-stats}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}-stats, namespace: {{ .Release.Namespace | quote }}}
