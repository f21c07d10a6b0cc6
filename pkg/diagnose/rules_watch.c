#include "diagnose/finding.h"

const struct finding_rule watch_rules[] = {
    { "WatchStopped", SEVERITY_WARNING,
      "A watch had to stop recording while its container ran on. What it had recorded is kept.",
      "The other findings say why. The container's next run is watched again. To try now, remove "
      "podprof.dev/watch and set it again." },
    { "WatchSilent", SEVERITY_WARNING,
      "A watch's agent has not reached the controller for minutes, so no hang or slowdown would be "
      "reported. The watch goes on if the agent comes back.",
      "See the node's conditions, any NetworkPolicy that was added, and the agent's log." },
    { "WatchAgentLimit", SEVERITY_ERROR,
      "Each run of a container needs a new ephemeral agent. A pod gets only so many, and a watch "
      "leaves the last two for captures.",
      "Put podprof.dev/watch and podprof.dev/inject: sidecar on the pod template, and create the "
      "pod again." },
    { "AgentTooOld", SEVERITY_INFO,
      "The pod's agent is of a release that has no watches. An agent stays at the version that it "
      "was added with, so the watch adds an ephemeral one.",
      "If that failed too, upgrade the chart's image, or create the pod again." },
    { 0 },
};
