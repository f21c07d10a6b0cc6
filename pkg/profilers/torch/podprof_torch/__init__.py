"""The part of the `torch` profile that runs inside the workload. preload/hook.c embeds it."""
