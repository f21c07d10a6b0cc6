#include "diagnose/finding.h"
#include "profile/recording.h"

const struct finding_rule agent_rules[] = {
    { "ProfilerUnsupported", SEVERITY_ERROR,
      "The pod's agent does not have the profiler that was asked for. An agent stays at the "
      "version "
      "that it was added with.",
      "Create the pod again, so that it gets the current agent, or choose another profiler." },
    { "RecordingHasGap", SEVERITY_WARNING,
      "A part of a watch's recording is missing. Its recorder was started again, or the controller "
      "or the store was away for longer than the agent could keep its data.",
      RECORDING_GAP_REMEDY },
    { 0 },
};
