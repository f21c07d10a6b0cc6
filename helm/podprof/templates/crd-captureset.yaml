{{- if .Values.crds.install }}
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
{{ include "podprof.crdMetadata" (list . "capturesets") }}
spec:
  group: podprof.dev
  scope: Namespaced
  names: {kind: CaptureSet, plural: capturesets, singular: captureset, categories: [podprof]}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns:
        - {name: Phase, type: string, jsonPath: .status.phase}
        - {name: Pods, type: integer, jsonPath: .status.pods}
        - {name: Succeeded, type: integer, jsonPath: .status.succeeded}
        - {name: Failed, type: integer, jsonPath: .status.failed}
        - {name: Cause, type: string, jsonPath: .status.headline.cause}
        - {name: Finding, type: string, jsonPath: ".status.findings[0].code"}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
        - {name: Report, type: string, jsonPath: .status.report}
        - {name: Stage, type: string, jsonPath: .status.stage, priority: 1}
        - {name: Verdict, type: string, jsonPath: .status.verdict, priority: 1}
      schema:
        openAPIV3Schema:
          description: Profiles of many pods at one time, and a report that merges them.
          type: object
          required: [spec]
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata:
              type: object
              properties:
                name: {type: string, maxLength: 63}
            spec:
              type: object
              x-kubernetes-validations:
                - rule: has(self.selector) || has(self.workloadRef) || has(self.namespaceSelector)
                  message: "needs a selector or a workloadRef; selector: {} is all pods"
                - rule: "!has(self.workloadRef) || !has(self.namespaceSelector)"
                  message: a workloadRef is in this namespace, so it takes no namespaceSelector
                - rule: self == oldSelf
                  message: cannot be changed; make another CaptureSet
              properties:
                {{- include "podprof.setProperties" true | nindent 16 }}
                {{- include "podprof.stretchSchema" . | nindent 16 }}
            status:
              type: object
              properties:
                {{- include "podprof.outcomeSchema" . | nindent 16 }}
                pods: {type: integer}
                active: {type: integer}
                succeeded: {type: integer}
                failed: {type: integer}
                missingPods: {type: integer, description: Pods of the workload that it went on without.}
                keptFindings:
                  {{- include "podprof.findingsSchema" . | nindent 18 }}
                regressions:
                  description: For each workload that has newly regressed against the schedule's earlier runs, the foremost regression.
                  type: array
                  items:
                    type: object
                    properties:
                      namespace: {type: string}
                      workload: {type: string}
                      message: {type: string}
                straggler:
                  description: The rank that the others wait for, if there is one.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                dump:
                  description: Every thread's stack, with equal ones grouped.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                target:
                  type: object
                  properties:
                    workload: {type: string}
                members:
                  type: array
                  items:
                    type: object
                    properties:
                      namespace: {type: string}
                      capture: {type: string}
                      pod: {type: string}
                      node: {type: string}
                      workload: {type: string}
                      rank: {type: integer}
                      phase: {type: string}
                      finding: {type: string}
                      folder: {type: string, description: "Of its own report, below the store's URL."}
                membersCreated: {type: boolean}
                usesEmbeddedOrders: {type: boolean}
                cursor: {type: string}
                waitingSince: {type: string, format: date-time}
                gatheredAt: {type: string, format: date-time, description: When it settled on its pods.}
                admittedAt: {type: string, format: date-time, description: When it got its budget.}
                startAt: {type: string, format: date-time, description: When the windows open.}
{{- end }}
