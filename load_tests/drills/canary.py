"""A damaged voice file that still loads goes out as a canary, and the judge rolls it back."""

import json
import shutil
import tempfile
import time
from pathlib import Path
from typing import Any

import onnx

from load_tests.crowd import Crowd
from tests.support.cluster import Cluster, wait_for
from tests.support.downloads import piper_voice

_LISTENERS = 3


def damaged_voice(folder: Path) -> Path:
    """As after a copy that skipped a block: half of one of the vocoder's tensors is zeros."""
    path, model = folder / "damaged.onnx", onnx.load(piper_voice())
    upsampler = next(node for node in model.graph.node if node.op_type == "ConvTranspose")
    tensor = next(t for t in model.graph.initializer if t.name == upsampler.input[1])
    weights = onnx.numpy_helper.to_array(tensor).copy()
    weights[len(weights) // 2 :] = 0
    tensor.CopyFrom(onnx.numpy_helper.from_array(weights, tensor.name))
    onnx.save(model, path)
    shutil.copy(f"{piper_voice()}.json", f"{path}.json")
    return path


def with_canary(folder: Path, source: Path, share: float) -> list[str]:
    canary = {"source": str(source), "version": "v2", "share": share}
    model = {"source": str(piper_voice()), "name": "narrator", "version": "v1", "canary": canary}
    settings = [f"models={json.dumps([model])}", f"rollout.state_dir={folder}", "router.replicas=2"]
    return [f"--set={setting}" for setting in settings]


def run(cluster: Cluster, timeout_s: float = 400) -> dict[str, Any]:
    def rolled_back() -> dict[str, Any] | None:
        rollout = dict(json.loads(cluster.get("/v1/rollouts"))["rollouts"][0])
        return rollout if rollout["state"] == "rolled_back" else None

    with Crowd(cluster.address, _LISTENERS) as crowd:
        started = time.monotonic()
        # This answer is kept: the next may be from a router that has yet to hear of the decision.
        rollout = wait_for(rolled_back, timeout_s, 0.5)
        took_s = time.monotonic() - started
    return {
        "rolled_back_after_s": round(took_s),
        "reason": rollout["reason"],
        "utterances": len(crowd.admitted),
        "errors": crowd.errors,
    }


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        with Cluster(*with_canary(folder, damaged_voice(folder), share=0.1)) as cluster:
            print(run(cluster))


if __name__ == "__main__":
    main()
