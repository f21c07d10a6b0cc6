{{- if .Values.crds.install }}
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
{{ include "podprof.crdMetadata" (list . "captures") }}
spec:
  group: podprof.dev
  scope: Namespaced
  names: {kind: Capture, plural: captures, singular: capture, categories: [podprof]}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: {status: {}}
      {{- if and .Values.node.adjustParanoid (semverCompare ">=1.31.0-0" .Capabilities.KubeVersion.Version) }}
      # A node's helper watches the Captures of its own node.
      selectableFields: [{jsonPath: .status.target.node}]
      {{- end }}
      additionalPrinterColumns:
        - {name: Pod, type: string, jsonPath: .spec.podName}
        - {name: Profile, type: string, jsonPath: .spec.profile}
        - {name: Phase, type: string, jsonPath: .status.phase}
        - {name: Samples, type: integer, jsonPath: .status.headline.samples}
        - {name: Cause, type: string, jsonPath: .status.headline.cause}
        - {name: Finding, type: string, jsonPath: ".status.findings[0].code"}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
        - {name: Report, type: string, jsonPath: .status.report}
        - {name: Watch, type: string, jsonPath: .spec.watch, priority: 1}
        - {name: Stage, type: string, jsonPath: .status.stage, priority: 1}
        - {name: Partial, type: boolean, jsonPath: .status.partial, priority: 1}
        - {name: Bottleneck, type: string, jsonPath: .status.headline.bottleneck, priority: 1}
        - {name: Top, type: string, jsonPath: .status.headline.topFunction, priority: 1}
        - {name: Node, type: string, jsonPath: .status.target.node, priority: 1}
        - {name: Verdict, type: string, jsonPath: .status.verdict, priority: 1}
      schema:
        openAPIV3Schema:
          description: One profile of one pod. It outlives the pod.
          type: object
          required: [spec]
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            spec:
              type: object
              required: [podName]
              x-kubernetes-validations:
                - rule: >-
                    self == oldSelf ||
                    has(oldSelf.watch) && has(self.watch) && self.podName == oldSelf.podName ||
                    !has(oldSelf.trigger) && has(self.trigger) && self.podName == oldSelf.podName &&
                    has(oldSelf.start) && oldSelf.start.matches('(?i)manual')
                  message: cannot be changed, except to set the trigger of a manual start; make another Capture
                - rule: has(self.watch) || !has(self.keep)
                  message: keep needs watch
                - rule: has(self.from) || !has(self.to)
                  message: to needs from
                - rule: "!has(self.watch) || !has(self.from) && !has(self.dump)"
                  message: watch takes neither from nor dump; make another Capture for those
              properties:
                podName:
                  description: A pod in this namespace.
                  type: string
                  maxLength: 253
                  pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                withoutCpuSampling:
                  description: Set on the second try that follows an nsys capture with EventOrderBroken.
                  type: boolean
                {{- include "podprof.optionsSchema" . | nindent 16 }}
                {{- include "podprof.stretchSchema" . | nindent 16 }}
                watch:
                  description: Makes it a watch, which records until its container ends and has no report of its own. The incidents to raise.
                  type: string
                  maxLength: 256
                  x-kubernetes-validations:
                    - rule: self.matches(r'(?i)^[^\w-]*(((hang|slowdown|crash|memory|record|true)\b[^\w-]*)+|(yes|on|enabled|1|all)[^\w-]*)$')
                      message: must be true, record, or a list of hang, slowdown, crash and memory
                keep:
                  {{- include "podprof.durationSchema" (list "How far back a watch's recording reaches. 24h by default." "24h or 7d" "") | nindent 18 }}
            status:
              type: object
              properties:
                {{- include "podprof.outcomeSchema" . | nindent 16 }}
                podUID: {type: string}
                incidents:
                  description: For each of a watch's alarms that has been dealt with, the incident that it belongs to.
                  type: array
                  items: {type: object, x-kubernetes-preserve-unknown-fields: true}
                target:
                  type: object
                  properties:
                    workload: {type: string}
                    workloadUID: {type: string}
                    owners:
                      description: The pod's owner, that one's, and so on.
                      type: array
                      items:
                        type: object
                        properties:
                          apiVersion: {type: string}
                          kind: {type: string}
                          name: {type: string}
                    container: {type: string}
                    image: {type: string}
                    imageID: {type: string}
                    cpuRequestCores: {type: number}
                    cpuLimitCores: {type: number}
                    memoryRequestBytes: {type: integer}
                    memoryLimitBytes: {type: integer}
                    node: {type: string}
                    rank: {type: integer}
                    startedAt: {type: string, format: date-time}
                    restarts: {type: integer}
                    exitCode: {type: integer}
                agent:
                  type: object
                  properties:
                    container: {type: string}
                    mode: {type: string, enum: [sidecar, ephemeral]}
                privilege:
                  description: What the agent may do; docs/security.md explains the levels.
                  type: object
                  properties:
                    level: {type: string, enum: [Capabilities, Ptrace, SeccompProfile, SysAdmin, Unprivileged]}
                    podSecurity: {type: string, description: The level that the namespace enforces.}
                    user: {type: integer}
                    group: {type: integer}
                    seccompProfile: {type: string}
                    unconfined: {type: boolean, description: By AppArmor and SELinux.}
                    sysNice: {type: boolean, description: The agent has SYS_NICE too.}
                    paranoid: {type: integer, description: The level asked of the node's helper.}
                    paranoidNotLowered: {type: string}
                refusedLevel: {type: string, description: The lowest privilege level that the cluster has refused.}
                keptFindings:
                  {{- include "podprof.findingsSchema" . | nindent 18 }}
                memory:
                  description: Set when a container is added to a pod that has a memory limit.
                  type: object
                  properties:
                    shareBytes: {type: integer, format: int64, description: For the target and the agent together.}
                    roomBytes: {type: integer, format: int64, description: How much of that was free.}
                    unknown: {type: string, description: Why the kubelet did not tell.}
                recording:
                  description: As the agent reported it.
                  type: object
                  properties:
                    acceptedAt: {type: string, format: date-time}
                    startedAt: {type: string, format: date-time}
                    endedAt: {type: string, format: date-time}
                    targetEndedAt: {type: string, format: date-time, description: Set if the agent died with it.}
                    heardAt: {type: string, format: date-time}
                    endReason: {type: string}
                    agentVersion: {type: string}
                    kernel: {type: string}
                    storeError: {type: string}
                    quotaError: {type: string}
                    namespaceQuotaError: {type: string}
                    spoolError: {type: string}
                    storedBytes: {type: integer, format: int64, description: Lags behind the store.}
                    flushUntil: {type: string, format: date-time, description: A watch's recording is wanted in the store up to this time.}
                    flushedUntil: {type: string, format: date-time, description: The last flushUntil that was served.}
                    findings:
                      description: What degrades or has ended a watch's recording.
                      type: array
                      items: {type: object, x-kubernetes-preserve-unknown-fields: true}
                    heldBy:
                      description: The controllers whose spools may have raw data for the store.
                      type: object
                      additionalProperties: {type: boolean}
                    alarms:
                      description: What a watch has noticed in its container.
                      type: array
                      items: {type: object, x-kubernetes-preserve-unknown-fields: true}
                    cannotWatch: {type: boolean, description: The agent is of a release that has no watches.}
                    heardBy: {type: string, description: "The controller that a watch's agent sends to, while it does."}
                exit:
                  description: How the container ended, if it did in the window.
                  type: object
                  properties:
                    code: {type: integer}
                    reason: {type: string, enum: [Completed, Error, OOMKilled, Stopped]}
                embeddedOrder:
                  description: Whether the order that the webhook gave the sidecar is the one recorded.
                  type: string
                  enum: [Undecided, Used, Withdrawn]
                precedesTarget: {type: boolean, description: It was there before its container ran.}
                readyAt: {type: string, format: date-time, description: When the target could be profiled.}
                admittedAt: {type: string, format: date-time, description: When it got its budget.}
                nodeAskedAt: {type: string, format: date-time}
                agentReadyAt: {type: string, format: date-time}
                orderedAt: {type: string, format: date-time, description: When the agent was told.}
                startAt: {type: string, format: date-time, description: When its CaptureSet starts.}
                stopRequestedAt: {type: string, format: date-time}
                podDeletedAt: {type: string, format: date-time}
                blockedAt: {type: string, format: date-time, description: When a sidecar failed to start.}
                agentGoneAt: {type: string, format: date-time}
                pushPending: {type: boolean, description: Its profile has yet to go to Pyroscope.}
{{- end }}
