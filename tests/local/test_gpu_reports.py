"""What a GPU report and its comparison must not get wrong."""

import json

import pytest

from support import segments
from support.exports import MS, SECOND, US, Export
from support.merging import podprof


def report_of(export, folder, duration):
    return segments.convert(export.write(folder / "in.sqlite", duration), folder)


def steady(count, each, every, first=MS, as_graphs=False, export=None):
    export = export or Export()
    for start in range(first, first + count * every, every):
        if as_graphs:
            export.graph(start, start + each)
        else:
            export.kernel("gemm", start, start + each)
    return export


def gate(folder, before, after):
    sides = {"before": before, "after": after}
    folders = [report_of(export, folder / name, ns).folder for name, (export, ns) in sides.items()]
    result = podprof("diff", *folders, "--fail-above", "10%", "--json")
    summary = json.loads(result.stdout)
    assert result.returncode == (3 if summary["gate"]["failed"] else 0)
    return summary["gate"]["failed"], summary["verdict"]


def test_diff_counts_cuda_graphs(tmp_path):
    eager = steady(10, 99 * MS, 100 * MS), SECOND
    graphs = steady(10, 99 * MS, 100 * MS, as_graphs=True), SECOND
    slow = steady(10, 198 * MS, 200 * MS, as_graphs=True), 2 * SECOND
    failed, verdict = gate(tmp_path, graphs, slow)
    assert failed and "rose by 100.0%" in verdict
    for pair, way in [((eager, graphs), "into"), ((graphs, eager), "out of")]:
        failed, verdict = gate(tmp_path, *pair)
        assert not failed and f"is unchanged. Work has moved {way} CUDA graphs." in verdict


def test_in_equal_windows_a_gpu_that_idles_more_is_slower(tmp_path):
    fast = steady(30, 9 * MS, 10 * MS, 20 * SECOND), 60 * SECOND
    slow = steady(15, 9 * MS, 20_700 * US, 20 * SECOND), 60 * SECOND
    better_kernels = steady(30, 4 * MS, 10 * MS, 20 * SECOND), 60 * SECOND
    failed, verdict = gate(tmp_path, fast, slow)
    assert failed and "Idle time rose from 10% to 55%" in verdict
    assert not gate(tmp_path, slow, fast)[0] and not gate(tmp_path, fast, better_kernels)[0]
    assert gate(tmp_path, better_kernels, fast)[0]


@pytest.mark.parametrize("warm_up_kernels", [0, 5])
def test_start_up_does_not_decide_the_verdict(tmp_path, warm_up_kernels):
    export = steady(warm_up_kernels, MS, 2 * SECOND, 10 * SECOND)
    export.range("load_model", MS, 29 * SECOND)
    report = report_of(
        steady(40, 98 * MS, 100 * MS, 30 * SECOND, export=export), tmp_path, 34 * SECOND
    )
    summary = report.summary
    assert summary["verdict"].startswith(
        "Compute-bound after 30.0 s of start-up: of the next 4.00 s"
    )
    assert summary["headline"]["gpuComputePercent"] == 98 and summary["gpuTime"]["idlePercent"] > 88


def test_gaps_that_come_again_are_no_start_up(tmp_path):
    export = Export()
    for step in range(3):
        steady(10, 99 * MS, 100 * MS, (4 * step + 3) * SECOND, export=export)
    summary = report_of(export, tmp_path, 12 * SECOND).summary
    assert (summary["bottleneck"], summary["steady"]) == ("cpu", None)


def test_a_range_that_is_never_popped_is_no_step(tmp_path):
    export = steady(100, 4 * MS, 5 * MS)
    for start in range(0, 500 * MS, 5 * MS):
        export.range("step", start, SECOND)
    assert report_of(export, tmp_path, SECOND).summary["steps"] is None


def test_little_work_is_not_called_none(tmp_path):
    verdict = report_of(steady(2, US, 490 * MS), tmp_path, 500 * MS).summary["verdict"]
    assert "under 0.1% computing and over 99.9% idle" in verdict


def test_no_gpu_work_is_a_finding_only_where_it_was_looked_for(tmp_path):
    export = Export()
    export.range("step", 0, SECOND)
    export.rows["TARGET_INFO_GPU"].append((0, "H100"))
    assert report_of(export, tmp_path, SECOND).codes == []
    export.rows["TARGET_INFO_GPU"].clear()
    export.rows["META_DATA_CAPTURE"].append(("CAPTURE_EVENT_TYPE", "Cuda"))
    export.rows["DIAGNOSTIC_EVENT"].append((2, "torch.cuda is not available, skipping PyTorch"))
    assert "saw none" in report_of(export, tmp_path, SECOND).finding("NoGpuActivity")["message"]


def test_ranks_that_each_see_one_gpu_have_their_own(tmp_path):
    export = Export()
    for gpu in range(8):
        export.pid = 100 + gpu
        export.rows["TARGET_INFO_CUDA_DEVICE"].append((gpu, 0, export.pid))
        export.kernel("gemm", 0, (gpu + 3) * 100 * MS)
    gpus = report_of(export, tmp_path, SECOND).summary["gpus"]
    assert [(g["gpu"], g["computePercent"]) for g in gpus] == [(n, 10 * n + 30) for n in range(8)]


@pytest.mark.parametrize(
    ("kernel", "kind"),
    [
        ("void deep_ep::intranode::dispatch<8, 768>(int4*)", "communication"),
        ("void userbuffers_fp16_sum_inplace_gpu_mc<8>(int)", "communication"),
        ("void multimem_all_reduce_kernel<c10::BFloat16, 16>(int)", "communication"),
        ("void two_shot_all_reduce_kernel_inplace<float, 16>(int)", "communication"),
        ("triton_poi_fused_add_one_shot_all_reduce_0", "compiled (Triton)"),
        ("Cijk_Alik_Bljk_SB_MT64x16x32", "matrix multiplication"),
    ],
)
def test_a_kernel_is_classed_by_its_name(tmp_path, kernel, kind):
    export = Export()
    export.kernel(kernel, 0, SECOND)
    assert report_of(export, tmp_path, SECOND).summary["kernels"][0]["class"] == kind
