import re
import subprocess
import sys
from pathlib import Path

from heapwatch.settings import Settings
from tests.support.processes import REPOSITORY

DEPLOY = REPOSITORY / "deploy"


def test_the_kubernetes_manifests_fit_its_schemas():
    manifests = [DEPLOY / f"kubernetes/{role}.yaml" for role in ("agent", "worker", "server")]
    validate = [Path(sys.executable).with_name("kubernetes-validate"), "--strict", *manifests]
    printed = subprocess.check_output(validate, text=True)
    resources = [re.findall("^kind:", path.read_text(), re.MULTILINE) for path in manifests]
    assert printed.count("passed for resource") == sum(map(len, resources))


def test_every_variable_that_the_files_set_is_a_setting():
    texts = (path.read_text() for path in DEPLOY.rglob("*") if path.is_file())
    named = {name.lower() for text in texts for name in re.findall(r"\bHEAPWATCH_([A-Z_]+)", text)}
    assert "kafka" in named
    assert named - Settings.model_fields.keys() == set()
