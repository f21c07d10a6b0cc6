"""podprof, installed outside the checkout from each kind of package."""

import hashlib
import os
import shutil
import subprocess

import pytest
import yaml

from support.paths import ROOT
from support.report import Report


def run(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result


def check_profiles(program, folder):
    loop = "import time\nwhile time.process_time() < 0.3: pass"
    run(program, "run", "-o", "report", "--", "/usr/bin/python3", "-c", loop, cwd=folder)
    assert Report(folder / "report").count("<module>") > 0
    shutil.rmtree(folder / "report")
    beside = {path.name for path in program.resolve().parent.iterdir()}
    assert beside == {
        "podprof",
        "podprof-launch",
        "podprof-hook.so",
        "podprof-shim.so",
        "podprof-torch.so",
    }


def test_make_install_and_uninstall(tmp_path):
    places = [f"DESTDIR={tmp_path}/a stage", "PREFIX=/opt/p"]
    run("make", "-C", ROOT, "install", *places)
    prefix = tmp_path / "a stage/opt/p"

    check_profiles(prefix / "bin/podprof", tmp_path)
    assert run(prefix / "bin/kubectl_complete-podprof", "li").stdout == "list\n:4\n"
    page = (prefix / "share/man/man1/podprof-profile.1").read_text()
    assert ".SH EXIT STATUS" in page and r"\-\-duration" in page

    run("make", "-C", ROOT, "uninstall", *places)
    assert [path for path in prefix.rglob("*") if not path.is_dir()] == []


@pytest.fixture(scope="module")
def dist(tmp_path_factory):
    """`make dist` in a fresh clone, which has no optimisation because that halves its time."""
    if not (ROOT / ".git").exists():
        pytest.skip("this is not a git checkout")
    clone = tmp_path_factory.mktemp("clone")
    run("git", "clone", ROOT, clone)
    run("make", "-C", clone, "dist", "CFLAGS=-O0", "DIST_URL=https://example.com/files/")
    run("sha256sum", "--check", "SHA256SUMS", cwd=clone / "build/dist")
    return clone / "build/dist"


@pytest.mark.full
def test_the_source_tarball_of_a_clone_installs(dist, tmp_path):
    (tarball,) = dist.glob("podprof-*[0-9].[0-9].tar.gz")
    run("tar", "-xf", tarball, "-C", tmp_path)
    (source,) = tmp_path.iterdir()
    make = ["make", "-C", source, f"-j{os.cpu_count()}", "CFLAGS=-O0"]
    run(*make, "install", f"PREFIX={tmp_path}/home")
    shutil.rmtree(source)

    check_profiles(tmp_path / "home/bin/podprof", tmp_path)


@pytest.mark.full
def test_the_deb_has_the_plugin_and_its_man_pages(dist, tmp_path):
    (deb,) = dist.glob("*.deb")
    assert "libjansson" in run("dpkg-deb", "--field", deb, "Depends").stdout
    run("dpkg-deb", "--extract", deb, tmp_path)

    check_profiles(tmp_path / "usr/bin/kubectl-podprof", tmp_path)
    pages = list(tmp_path.glob("usr/share/man/man1/*.1.gz"))
    assert len(pages) > 10
    for page in pages:
        shown = run("groff", "-man", "-ww", "-Tutf8", "-P-cbou", input=run("zcat", page).stdout)
        assert "SYNOPSIS" in shown.stdout and shown.stderr == "", page


@pytest.mark.full
def test_the_krew_manifest_leads_to_a_working_plugin(dist, tmp_path):
    (platform,) = yaml.safe_load((dist / "podprof.yaml").read_text())["spec"]["platforms"]
    archive = dist / platform["uri"].removeprefix("https://example.com/files/")
    assert hashlib.sha256(archive.read_bytes()).hexdigest() == platform["sha256"]
    run("tar", "-xf", archive, "-C", tmp_path)
    (tmp_path / "kubectl-podprof").symlink_to(platform["bin"])

    check_profiles(tmp_path / "kubectl-podprof", tmp_path)


@pytest.mark.full
def test_the_chart_archive_renders_as_the_chart_does(dist):
    (archive,) = dist.glob("*.tgz")
    render = ["helm", "template", "--kube-version=1.34.0", "podprof"]
    assert run(*render, archive).stdout == run(*render, dist / "../../helm/podprof").stdout
