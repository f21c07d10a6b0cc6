{{- $name := include "podprof.name" . }}
# The controller fills in the caBundle, so nothing secret or random is rendered.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: {{ $name }}
  labels:
    {{- include "podprof.labels" . | nindent 4 }}
  {{- /* AKS rewrites the namespaceSelector of a webhook that lacks this, and the next apply conflicts. */}}
  annotations: {{ toJson (merge (dict) (.Values.webhook.annotations | default dict) (dict "admissions.enforcer/disabled" "true")) }}
webhooks:
  - name: inject.podprof.dev
    admissionReviewVersions: [v1]
    clientConfig:
      service: {name: {{ $name }}, namespace: {{ .Release.Namespace | quote }}, path: /mutate, port: 443}
    failurePolicy: Ignore
    sideEffects: NoneOnDryRun
    timeoutSeconds: {{ int .Values.webhook.timeoutSeconds }}
    reinvocationPolicy: IfNeeded
    {{- with .Values.webhook.namespaceSelector }}
    namespaceSelector: {{ toJson . }}
    {{- end }}
    rules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE, UPDATE]}
      # Owners are never changed. Whoever applies one is warned of its mistakes.
      - {apiGroups: [batch], apiVersions: [v1], resources: [jobs, cronjobs], operations: [CREATE, UPDATE]}
      - apiGroups: [apps]
        apiVersions: [v1]
        resources: [deployments, statefulsets, daemonsets, replicasets]
        operations: [CREATE, UPDATE]
      - apiGroups: [jobset.x-k8s.io, leaderworkerset.x-k8s.io, ray.io, trainer.kubeflow.org]
        apiVersions: ["*"]
        resources: [jobsets, leaderworkersets, rayclusters, rayjobs, trainjobs]
        operations: [CREATE, UPDATE]
      - apiGroups: [kubeflow.org]
        apiVersions: ["*"]
        resources: [pytorchjobs, tfjobs, mpijobs, jaxjobs, xgboostjobs]
        operations: [CREATE, UPDATE]
      - apiGroups: [batch.volcano.sh]
        apiVersions: ["*"]
        resources: [jobs]
        operations: [CREATE, UPDATE]
    matchConditions:
      # The object itself and, for an owner, each template in it.
      - name: annotated
        expression: >-
          (request.kind.kind == 'Pod' ? [object] :
          [object, ?object.?spec.?template, ?object.?spec.?jobTemplate,
          ?object.?spec.?jobTemplate.?spec.?template, ?object.?spec.?headGroupSpec.?template,
          ?object.?spec.?leaderWorkerTemplate.?leaderTemplate,
          ?object.?spec.?leaderWorkerTemplate.?workerTemplate, ?object.?spec.?submitterPodTemplate,
          ?object.?spec.?rayClusterSpec.?headGroupSpec.?template, dyn({'metadata': object.?spec.orValue({})})] +
          object.?spec.?podTemplateOverrides.orValue([]) +
          (object.?spec.?workerGroupSpecs.orValue([]) + object.?spec.?rayClusterSpec.?workerGroupSpecs.orValue([]) +
          object.?spec.?tasks.orValue([]) + object.?spec.?replicatedJobs.orValue([])).map(group, group.?template.orValue({})) +
          object.?spec.?replicatedJobs.orValue([]).map(job, job.?template.?spec.?template.orValue({}))
          {{- range list "pytorch" "tf" "mpi" "jax" "xgb" }} +
          object.?spec.?{{ . }}ReplicaSpecs.orValue({}).map(role, object.spec.{{ . }}ReplicaSpecs[role].?template.orValue({}))
          {{- end }}
          ).exists(part,
          part.?metadata.?annotations.orValue({}).exists(key, key.matches('(?i)^podprof([./]|$)')) ||
          ['podprof.dev/profile', 'podprof.dev/watch'].exists(key, key in part.?metadata.?labels.orValue({}))) ||
          object.?spec.?runtimePatches.orValue([]).exists(patch,
          patch.?trainingRuntimeSpec.?template.?spec.?replicatedJobs.orValue([]).exists(job,
          job.?template.?spec.?template.?metadata.?annotations.orValue({}).exists(key, key.matches('(?i)^podprof([./]|$)'))))
      # Such as a Deployment's ReplicaSet, which has copies of its annotations.
      - name: not-made-by-a-controller
        expression: >-
          request.kind.kind == 'Pod' ||
          !object.metadata.?ownerReferences.orValue([]).exists(owner, owner.?controller.orValue(false))
      - name: changed
        expression: >-
          request.operation == 'CREATE' || request.kind.kind != 'Pod' ||
          !has(oldObject.metadata.annotations) ||
          oldObject.metadata.annotations != object.metadata.?annotations.orValue({}) ||
          ['podprof.dev/profile', 'podprof.dev/watch'].exists(key, key in object.metadata.?labels.orValue({}))
      - name: not-by-us
        expression: >-
          request.userInfo.username != 'system:serviceaccount:{{ .Release.Namespace }}:{{ $name }}'
