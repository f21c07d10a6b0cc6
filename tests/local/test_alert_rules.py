"""The chart's PrometheusRule, judged by Prometheus's own tool."""

import shutil
import subprocess

import pytest
import yaml

from support.paths import ROOT

ALERTS = {
    "hang": ("PodprofJobHung", "critical", "has stopped making progress"),
    "slowdown": ("PodprofJobSlowed", "info", "is much slower than it was"),
    "crash": ("PodprofJobCrashed", "critical", "has crashed"),
    "memory": ("PodprofJobLeaksMemory", "warning", "will reach its memory limit"),
}


def rendered(*settings):
    command = ["helm", "template", "podprof", ROOT / "helm/podprof", "--kube-version=1.34.0"]
    text = subprocess.check_output([*command, *(f"--set={setting}" for setting in settings)])
    return {o["kind"]: o for o in yaml.safe_load_all(text) if o}


def series(kind, replica, is_open, noticed):
    labels = f'{{namespace="ml",workload="train",kind="{kind}",pod="{replica}"}}'
    return [
        {"series": f"podprof_incidents_open{labels}", "values": is_open},
        {"series": f"podprof_incident_timestamp_seconds{labels}", "values": noticed},
    ]


def case(kind, inputs, firing, quiet):
    """A sample comes each minute. Only the alert of `kind` fires, and only at those minutes."""
    labels = {"namespace": "ml", "workload": "train", "kind": kind, "severity": ALERTS[kind][1]}
    find = f"kubectl get captures,capturesets -n ml -l podprof.dev/incident={kind} -o wide"
    annotations = {
        "summary": f"ml/train {ALERTS[kind][2]}.",
        "description": f"This shows the verdict and the report: {find}",
    }
    alert = {"exp_labels": labels, "exp_annotations": annotations}
    checks = [
        {
            "eval_time": f"{minute}m",
            "alertname": name,
            "exp_alerts": [alert] if other == kind and minute in firing else [],
        }
        for minute in (*firing, *quiet)
        for other, (name, *_) in ALERTS.items()
    ]
    return {"interval": "1m", "input_series": inputs, "alert_rule_test": checks}


def test_an_incident_alerts_once_until_it_is_over(tmp_path):
    if not shutil.which("promtool"):
        pytest.skip("needs promtool")
    assert "PrometheusRule" not in rendered()
    objects = rendered(
        "prometheusRule.enabled=true",
        "prometheusRule.labels.release=monitoring",
        "prometheusRule.severity.slowdown=info",
        "serviceMonitor.enabled=true",
    )
    assert objects["PrometheusRule"]["metadata"]["labels"]["release"] == "monitoring"
    # Otherwise `namespace` would be the controller's own.
    assert objects["ServiceMonitor"]["spec"]["endpoints"][0]["honorLabels"]

    cases = []
    for kind in ALERTS:
        # It opens at minute 10, the leader changes at 20 to 22, and the job recovers at 32.
        first = series(kind, "a", "_x10 1x9 stale", "_x10 600x9 stale")
        second = series(kind, "b", "_x22 1x9 0x20", "_x22 600x30")
        cases.append(case(kind, first + second, firing=(10, 20, 21, 22, 31), quiet=(9, 36, 50)))
        never_seen_open = series(kind, "a", "_x10 0x20", "_x10 570x20")
        cases.append(case(kind, never_seen_open, firing=(10, 14), quiet=(9, 15)))
    (tmp_path / "rules.yaml").write_text(yaml.safe_dump(objects["PrometheusRule"]["spec"]))
    (tmp_path / "test.yaml").write_text(
        yaml.safe_dump({"rule_files": ["rules.yaml"], "tests": cases})
    )
    subprocess.run(["promtool", "check", "rules", "rules.yaml"], cwd=tmp_path, check=True)
    subprocess.run(["promtool", "test", "rules", "test.yaml"], cwd=tmp_path, check=True)
