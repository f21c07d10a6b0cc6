#include "diagnose/finding.h"

const struct finding_rule privilege_rules[] = {
    { "TargetUserUnknown", SEVERITY_ERROR,
      "An agent with no capability must run as its target's user and group, and they could not be "
      "found.",
      "Set runAsUser and runAsGroup in the pod's securityContext." },
    { "PrivilegeRefused", SEVERITY_WARNING,
      "The cluster refused the agent that the chart grants, so one with less privilege was used.",
      "Have the policy that the message names admit podprof's agent. Or set the chart's "
      "node.enabled=true, with which an agent needs no capability." },
    { "WaitingForNode", SEVERITY_INFO,
      "The window opens once the node's helper has lowered kernel.perf_event_paranoid.",
      "Wait. After 30 s the capture goes on without it." },
    { "ParanoidNotLowered", SEVERITY_WARNING,
      "The node's helper did not lower kernel.perf_event_paranoid, so perf may be refused.",
      "See the node's Events, and the log of the podprof-node pod on it." },
    { 0 },
};
