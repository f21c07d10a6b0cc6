"""The sampler under an AppArmor profile that, like containerd's, may trace only its own kind."""

import shlex

import pytest

from support import guest, sampling
from support.paths import TOOLS
from support.sampling import Run, build

PARSER = TOOLS / "debian/sbin/apparmor_parser"
PROFILE = """
profile runtime flags=(attach_disconnected) {
  file, network, capability, signal,
  ptrace peer=runtime,
}
"""
CONFINED = """sh -c 'echo exec runtime >/proc/$$/attr/apparmor/exec; exec "$@"' sh"""


@pytest.mark.full
@sampling.needs_root
@pytest.mark.skipif(bool(guest.unavailable()), reason=str(guest.unavailable()))
@pytest.mark.skipif(not PARSER.exists(), reason="needs apparmor_parser: scripts/install-deps guest")
def test_the_gate_is_named_only_when_it_is_shut():
    def attempt(target, sampler):
        run = shlex.join(map(str, Run("--duration=2s", plain=True).words))
        return f"""
            {target} {build("split.c")} 600 &
            until [ "$(cat /proc/$!/comm)" = split ]; do sleep 0.1; done
            {sampler} {run} --pid $!
            kill $!
            echo ====
        """

    load = f"""
        mount -t securityfs none /sys/kernel/security
        echo '{PROFILE}' | {PARSER} --config-file=/dev/null --skip-cache --add
    """
    attempts = [attempt("", CONFINED), attempt(CONFINED, CONFINED), attempt(CONFINED, "")]
    result = guest.run(load + "".join(attempts))
    assert result.returncode == 0, result.stdout
    shut, *others = result.stdout.split("====\n")[:3]
    assert "AgentConfined" in shut and "runtime (enforce)" in shut and "heavy" not in shut, shut
    for output in others:
        assert "AgentConfined" not in output and "heavy" in output, output
