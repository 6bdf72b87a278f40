import os
import shutil
import subprocess
import tarfile
import wave
import zipfile

from tests.support.reference import ROOT

LINKED = "serve_app/api/playground/static/firstword.js"
MODULE = (ROOT / "clients/js/firstword.js").read_bytes()


def uv(folder, *arguments, **variables):
    command = [ROOT / "scripts/uv", "--quiet", *arguments]
    subprocess.run(command, cwd=folder, env=os.environ | variables, check=True)


def test_the_wheel_speaks_on_its_kernels_outside_the_checkout_without_torch(
    need, checkpoints, tmp_path
):
    need(os.environ.get("CC") or "cc")
    uv(tmp_path, "build", "--out-dir", tmp_path, ROOT)  # The wheel is built from the sdist.
    uv(tmp_path, "venv", "--python", ROOT / ".venv/bin/python", "env")
    pins = ["--constraints", ROOT / "requirements/base.txt"]
    uv(tmp_path, "pip", "install", "--python", "env", *pins, *tmp_path.glob("*.whl"))
    assert not list(tmp_path.glob("env/lib/*/site-packages/torch"))
    assert next(tmp_path.glob(f"env/lib/*/site-packages/{LINKED}")).read_bytes() == MODULE
    with tarfile.open(next(tmp_path.glob("*.tar.gz"))) as sdist:
        assert all(member.isfile() for member in sdist)
        assert sum(name.endswith("/firstword.js") for name in sdist.getnames()) == 2
    command = [tmp_path / "env/bin/firstword", "say", "Installed and speaking.", "-o", "out.wav"]
    said = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert said.returncode == 0 and "ONNX Runtime" not in said.stderr, said.stderr
    with wave.open(str(tmp_path / "out.wav")) as wav:
        assert 1 < wav.getnframes() / wav.getframerate() < 3
    # The head and the routers of a GPU's model can have the CPU image.
    code = "import sys; from serve_app.deploy.entry import build; build({'models': sys.argv[1:]})"
    command = [tmp_path / "env/bin/python", "-c", code, checkpoints / "custom"]
    subprocess.run(command, cwd=tmp_path, check=True)
    # A replica that is started from a checkout imports its source, which has no kernels.
    ignored = shutil.ignore_patterns("lib", "__pycache__")
    shutil.copytree(ROOT / "serve_app", tmp_path / "serve_app", ignore=ignored)
    code = "from serve_app.models.piper.native import library\nlibrary.available()\n"
    code += "print(library.__file__)"
    found = subprocess.check_output([tmp_path / "env/bin/python", "-c", code], cwd=tmp_path)
    assert found.startswith(bytes(tmp_path / "serve_app"))
    check = subprocess.run(tmp_path / "env/bin/firstword-gpu-check", capture_output=True, text=True)
    assert check.stderr == "firstword-gpu-check: it needs torch: install the [gpu] extra\n"


def test_with_no_compiler_the_wheel_is_built_without_kernels_and_spares_the_client(tmp_path):
    uv(tmp_path, "build", "--wheel", "--out-dir", tmp_path, ROOT, CC="no-such-compiler")
    (wheel,) = tmp_path.glob("*-none-any.whl")
    with zipfile.ZipFile(wheel) as archive:
        names = archive.namelist()
        assert archive.read(LINKED) == MODULE
    assert "serve_app/models/piper/ort/carry.py" in names
    assert not [name for name in names if name.endswith(".so")]
    assert not [name for name in names if name.startswith("firstword/")]  # firstword-client's.

    def imported(*first):
        code = f"import {', '.join([*first, 'firstword'])}; print(firstword.__file__)"
        return subprocess.check_output([tmp_path / "env/bin/python", "-I", "-c", code], text=True)

    uv(tmp_path, "venv", "--python", ROOT / ".venv/bin/python", "env")
    pins = ["--constraints", ROOT / "requirements/base.txt"]
    uv(tmp_path, "pip", "install", "--python", "env", *pins, ROOT / "clients/python")
    uv(tmp_path, "pip", "install", "--python", "env", "--no-deps", wheel)
    assert "site-packages/firstword/" in imported()
    assert "serve_app/bundled/" in imported("serve_app")
    uv(tmp_path, "pip", "uninstall", "--python", "env", "firstword-client")
    assert "serve_app/bundled/" in imported()
