import subprocess
import wave

from tests.support.reference import ROOT


def test_the_wheel_speaks_outside_the_checkout_without_torch(tmp_path):
    def uv(*arguments):
        subprocess.run([ROOT / "scripts/uv", "--quiet", *arguments], cwd=tmp_path, check=True)

    uv("build", "--wheel", "--out-dir", tmp_path, ROOT)
    uv("venv", "--python", ROOT / ".venv/bin/python", "env")
    pins = ["--constraints", ROOT / "requirements/base.txt"]
    uv("pip", "install", "--python", "env", "--compile-bytecode", *pins, *tmp_path.glob("*.whl"))
    assert not list(tmp_path.glob("env/lib/*/site-packages/torch"))
    command = [tmp_path / "env/bin/firstword", "say", "Installed and speaking.", "-o", "out.wav"]
    subprocess.run(command, cwd=tmp_path, check=True)
    with wave.open(str(tmp_path / "out.wav")) as wav:
        assert 1 < wav.getnframes() / wav.getframerate() < 3
