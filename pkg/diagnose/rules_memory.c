#include "diagnose/finding.h"

const struct finding_rule memory_rules[] = {
    { "NoMemoryRoom", SEVERITY_ERROR,
      "An ephemeral agent lives inside the pod's memory limit, and too little of it is free. The "
      "workload could have been killed, so nothing was recorded.",
      "Raise the container's memory limit, or capture when it uses less. A sidecar brings its own "
      "memory: create the pod with `inject: sidecar`." },
    { "WaitingForKubelet", SEVERITY_INFO,
      "The kubelet's last figure for the pod's memory is too old to show that an agent fits.",
      "Wait. A new figure usually comes within 20 s." },
    { "MemoryRoomUnknown", SEVERITY_WARNING,
      "The kubelet did not say how much memory the pod uses. The agent checks once it runs, but "
      "starting a container takes a few MiB before that.",
      "Remove the cause in the message. The controller must reach the kubelet's port on each "
      "node's InternalIP, and the kubelet must accept service account tokens." },
    { "AgentGaveWay", SEVERITY_WARNING,
      "The pod came near its memory limit, which the agent shares, so the agent ended the window "
      "and freed its memory.",
      "What was recorded before is kept. Raise the memory limit, or create the pod with `inject: "
      "sidecar` and a limit on each container, so that the agent has memory of its own." },
    { 0 },
};
