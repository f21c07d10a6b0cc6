{{- if .Values.crds.install }}
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
{{ include "podprof.crdMetadata" (list . "captureschedules") }}
spec:
  group: podprof.dev
  scope: Namespaced
  names: {kind: CaptureSchedule, plural: captureschedules, singular: captureschedule, categories: [podprof]}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns:
        - {name: Schedule, type: string, jsonPath: .spec.schedule}
        - {name: Zone, type: string, jsonPath: .spec.timeZone}
        - {name: Suspend, type: boolean, jsonPath: .spec.suspend}
        - {name: Last, type: date, jsonPath: .status.lastScheduleTime}
        - {name: Next, type: string, jsonPath: .status.nextScheduleTime}
        - {name: Finding, type: string, jsonPath: ".status.findings[0].code"}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
        - {name: Report, type: string, jsonPath: .status.lastReport, priority: 1}
      schema:
        openAPIV3Schema:
          description: Makes a CaptureSet at set times, as a CronJob makes a Job.
          type: object
          required: [spec]
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata:
              type: object
              properties:
                name: {type: string, maxLength: 52}
            spec:
              type: object
              required: [schedule, template]
              properties:
                schedule: {type: string, maxLength: 1000, description: "As for a CronJob, such as 0 */6 * * *."}
                timeZone: {type: string, maxLength: 100, description: "Such as Europe/Berlin. UTC by default."}
                suspend: {type: boolean, description: "Start no run, and show in status.wouldPick which pods one would take."}
                concurrencyPolicy: {type: string, enum: [Allow, Forbid, Replace], description: Allow by default.}
                startingDeadlineSeconds: {type: integer, minimum: 0, description: A run that is later than this is skipped.}
                successfulHistoryLimit: {type: integer, minimum: 0, description: 3 by default. Reports stay.}
                failedHistoryLimit: {type: integer, minimum: 0, description: 1 by default.}
                namespaceSelector:
                  {{- include "podprof.selectorSchema" "The same as template.namespaceSelector." | nindent 18 }}
                template:
                  description: A CaptureSet's spec. With no selector it takes from all pods.
                  type: object
                  properties:
                    {{- include "podprof.setProperties" false | nindent 20 }}
            status:
              type: object
              properties:
                findings:
                  {{- include "podprof.findingsSchema" . | nindent 18 }}
                active:
                  type: array
                  items: {type: string}
                lastScheduleTime: {type: string, format: date-time}
                nextScheduleTime: {type: string, format: date-time}
                lastSuccessfulTime: {type: string, format: date-time}
                lastReport: {type: string}
                lastFolder: {type: string}
                recentFolders:
                  description: Where the store has the last runs that succeeded, newest first. The next run is compared with them.
                  type: array
                  items: {type: string}
                cursor: {type: string, description: Where the next run goes on in the fixed order of the pods.}
                wouldPickCount: {type: integer}
                wouldPick:
                  description: While suspended, the first 200 of the pods that the next run would take.
                  type: array
                  items: {type: string}
{{- end }}
