"""What an embedded cluster leaves when it ends, and what ends it. No Ray runs here."""

import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from serve_app.deploy import scratch
from serve_app.deploy.signals import interrupted_by
from serve_app.errors import SetupError

# The sleeper has lost its parent and left our session, and holds our output open.
OWNER = """
import subprocess, sys
from serve_app.deploy.scratch import scratch_folder
with scratch_folder() as folder:
    subprocess.run("sleep 600 &", shell=True, start_new_session=True)
    print(folder, flush=True)
    sys.stdin.read()
"""


@pytest.mark.parametrize("is_killed", [False, True])
def test_the_folder_and_even_orphaned_processes_go_with_their_owner(is_killed):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", OWNER], **pipes) as owner:
        folder = Path(owner.stdout.readline().strip())
        assert folder.is_dir()
        if is_killed:
            owner.send_signal(signal.SIGKILL)
        owner.communicate(timeout=60)
    assert not folder.exists()


def test_an_unusable_temporary_folder_names_its_cause(monkeypatch, tmp_path):
    monkeypatch.setattr(scratch, "_ROOT", str(tmp_path / "none"))
    for use in (scratch.check_room, scratch.scratch_folder().__enter__):
        with pytest.raises(SetupError, match=r"temporary folder .*none: No such file"):
            use()


def test_a_fault_ends_any_wait_and_ctrl_c_is_no_fault():
    with pytest.raises(SetupError, match="it died"), interrupted_by(lambda: "it died"):
        threading.Event().wait()
    with pytest.raises(KeyboardInterrupt), interrupted_by(lambda: None):
        raise KeyboardInterrupt
