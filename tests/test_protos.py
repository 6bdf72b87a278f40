import subprocess

from tests.support.reference import ROOT


def test_the_generated_code_is_up_to_date(tmp_path):
    subprocess.run([ROOT / "scripts/protos", tmp_path], check=True)
    files = list(tmp_path.rglob("*.py*"))
    assert len(files) == 10
    for file in files:
        assert file.read_text() == (ROOT / file.relative_to(tmp_path)).read_text(), (
            "run make protos"
        )
