"""What this process uses of its machine. These calls block. The GPU's part has not run on one."""

import contextlib
from collections.abc import Iterator, Mapping

import psutil
import pynvml

from serve_app.telemetry.metrics import Reading


class Usage:
    def __init__(self, gpu: str | None = None, ports: Mapping[str, int] | None = None) -> None:
        """`gpu` is an index or a UUID."""
        self._process, self._ports, self._gpu = psutil.Process(), ports or {}, None
        if gpu is not None:
            with contextlib.suppress(pynvml.NVMLError):
                pynvml.nvmlInit()
                if gpu.isdigit():
                    self._gpu = pynvml.nvmlDeviceGetHandleByIndex(int(gpu))
                else:
                    self._gpu = pynvml.nvmlDeviceGetHandleByUUID(gpu)

    def read(self) -> Iterator[Reading]:
        yield "device_use_ratio", self._process.cpu_percent() / 100, {"device": "cpu"}
        yield "device_memory_bytes", self._process.memory_info().rss, {"device": "cpu"}
        if self._gpu is not None:
            with contextlib.suppress(pynvml.NVMLError):  # A MIG slice reports neither.
                used = pynvml.nvmlDeviceGetMemoryInfo(self._gpu).used
                yield "device_memory_bytes", used, {"device": "gpu"}
                percent = pynvml.nvmlDeviceGetUtilizationRates(self._gpu).gpu
                yield "device_use_ratio", percent / 100, {"device": "gpu"}
        if self._ports:  # gRPC does not count its connections for us.
            sockets = self._process.net_connections("tcp")
            local = [s.laddr[1] for s in sockets if s.laddr and s.status == psutil.CONN_ESTABLISHED]
            for name, port in self._ports.items():
                yield "connections", local.count(port), {"port": name}
