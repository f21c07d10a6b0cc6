#include "diagnose/finding.h"

const struct finding_rule merge_rules[] = {
    { "NothingToMerge", SEVERITY_ERROR, "No pod gave a report that can be read.",
      "Read the findings of the pods' own Captures, then take another capture." },
    { "MembersMissing", SEVERITY_WARNING, "Some pods gave no report that can be merged.",
      "The rest of the report is sound, but says nothing of these pods. Their own Captures say "
      "why." },
    { "MembersPartial", SEVERITY_WARNING, "Part of some recordings is missing.",
      "The report covers what arrived. Their own reports say what is missing." },
    { "PreviousRunUnreadable", SEVERITY_INFO, "An earlier run's report cannot be compared.",
      "The next run will be compared with this one." },
    { "FewSamples", SEVERITY_WARNING, "With so few samples, chance alone makes differences.",
      "Capture for longer, or at a higher frequency." },
    { "PeriodAssumed", SEVERITY_INFO,
      "The report is of another tool's file, which does not say how long a sample is.",
      "Read the shares, which do not depend on that. Times are right only at 100 samples a "
      "second." },
    { 0 },
};
