"""The distribution firstword-client, and the page about it."""

import asyncio
import re
import subprocess
import tomllib

from tests.support.reference import ROOT
from tests.support.rig import echo_cluster

CLIENT = ROOT / "clients/python"
PROJECT = tomllib.loads((CLIENT / "pyproject.toml").read_text())["project"]


def uv(folder, *arguments):
    subprocess.run([ROOT / "scripts/uv", "--quiet", *arguments], cwd=folder, check=True)


async def test_the_wheel_runs_the_manuals_examples_on_the_oldest_grpc_and_protobuf(tmp_path):
    uv(tmp_path, "build", "--out-dir", tmp_path, CLIENT)  # The wheel is built from the sdist.
    uv(tmp_path, "venv", "--python", ROOT / ".venv/bin/python", "env")
    oldest = [re.sub(r">=(.*),.*", r"==\1", wanted) for wanted in PROJECT["dependencies"]]
    uv(tmp_path, "pip", "install", "--python", "env", *oldest, *tmp_path.glob("*.whl"))
    installed = {path.name for path in tmp_path.glob("env/lib/*/site-packages/*.dist-info")}
    assert {name.split("-")[0] for name in installed} == {"firstword_client", "grpcio", "protobuf"}
    assert any(name.startswith("protobuf-6.") for name in installed)

    pages = (ROOT / "docs/python.md").read_text() + (CLIENT / "README.md").read_text()
    examples = re.findall(r"```python\n(.*?)```", pages, re.DOTALL)
    async with echo_cluster() as rig:
        code = "\nprint('---')\n".join(examples).replace("127.0.0.1:50051", rig.address)
        command = [tmp_path / "env/bin/python", "-I", "-W", "error", "-c", code]
        printed = await asyncio.to_thread(subprocess.check_output, command, text=True)
    whole, tokens, interrupted, readme = printed.split("---\n")
    assert all("bytes" in output for output in (whole, tokens, readme))
    assert interrupted.startswith("Your order")


def test_the_client_is_released_with_the_server():
    server = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert PROJECT["version"] == server["version"]
    assert (CLIENT / "LICENSE").read_text() == (ROOT / "LICENSE").read_text()
