"""Runs in each pod. Even with --node-ip-address, Ray probes a public address to find its own."""

import os
import sys
from importlib.machinery import PathFinder


class _OwnAddress:
    def find_spec(self, name, path, target=None):
        if name != "ray._private.services":
            return None
        spec = PathFinder.find_spec(name, path)
        load = spec.loader.exec_module

        def load_and_answer(module):
            load(module)
            module.node_ip_address_from_perspective = lambda address=None: os.environ["RIG_POD_IP"]

        spec.loader.exec_module = load_and_answer
        return spec


sys.meta_path.insert(0, _OwnAddress())
