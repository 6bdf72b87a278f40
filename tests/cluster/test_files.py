"""cluster/, and the files that are generated from others."""

import re
import subprocess
import sys
import tomllib

import pytest
import yaml
from packaging.requirements import Requirement

from tests.support.reference import ROOT

CLUSTER = ROOT / "cluster"


def test_generated_files_are_up_to_date(tmp_path):
    subprocess.run([sys.executable, ROOT / "scripts/generate.py", tmp_path], check=True)
    files = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert len(files) == 5
    for file in files:
        assert file.read_text() == (ROOT / file.relative_to(tmp_path)).read_text(), (
            "run make generate"
        )


def test_the_alerts_fire_just_past_their_thresholds(need):
    need("promtool")
    subprocess.run(["promtool", "test", "rules", CLUSTER / "alerts.test.yaml"], check=True)


def test_every_alert_has_a_test_and_a_runbook_entry():
    rules = yaml.safe_load((CLUSTER / "alerts.yaml").read_text())["groups"][0]["rules"]
    names = {rule["alert"] for rule in rules}
    assert names == set(re.findall(r"alertname: (\w+)", (CLUSTER / "alerts.test.yaml").read_text()))
    assert names == set(
        re.findall(r"^## (Firstword\w+)", (ROOT / "docs/runbook.md").read_text(), re.M)
    )


def test_the_dockerfiles_pass_hadolint(need):
    need("hadolint")
    files = [CLUSTER / "Dockerfile.cpu", CLUSTER / "Dockerfile.gpu"]
    subprocess.run(["hadolint", "--failure-threshold=warning", *files], check=True)


def test_the_chart_names_the_ray_and_the_release_that_the_image_has():
    project = (ROOT / "pyproject.toml").read_text()
    chart = yaml.safe_load((ROOT / "helm/firstword/Chart.yaml").read_text())
    service = (ROOT / "helm/firstword/templates/rayservice.yaml").read_text()
    assert f'version = "{chart["appVersion"]}"' in project
    pins = (ROOT / "requirements/base.txt").read_text().split()
    assert "ray=={}".format(*re.findall(r'rayVersion: "(.+)"', service)) in pins


@pytest.mark.parametrize("name", ["base", "test"])
def test_the_pins_are_inside_the_packages_ranges(name):
    lines = (ROOT / f"requirements/{name}.txt").read_text().splitlines()
    pins = dict(line.split(" ;")[0].split("==") for line in lines)
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    for wanted in map(Requirement, project["dependencies"]):
        assert pins[wanted.name] in wanted.specifier, wanted
