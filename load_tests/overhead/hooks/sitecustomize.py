"""Adds the null family to the registry of each process of the cluster, from PYTHONPATH."""

import sys

if any(argument.endswith(("default_worker.py", "firstword")) for argument in sys.orig_argv):
    from load_tests.overhead import null_family
    from serve_app.models import registry

    registry.FAMILIES = (null_family, *registry.FAMILIES)
