"""Code that runs in the reference environment. Importing this lets the makers' packages import."""

import functools
import importlib.machinery
import importlib.resources
import sys
import types

import numba


def _stand_in(name, **contents):
    module = sys.modules[name] = types.ModuleType(name)
    vars(module).update(contents, __spec__=importlib.machinery.ModuleSpec(name, None))


_stand_in("sox")  # Only Qwen's unpublished 25Hz codec uses it.
_stand_in("onnx")  # Only s3tokenizer's converter.
# torchaudio's native library has no build for our torch. The parts that the makers use are Python.
_stand_in("torchaudio._extension", _IS_TORCHAUDIO_EXT_AVAILABLE=False, fail_if_no_align=lambda f: f)
# Perth finds its weights with this, which setuptools no longer has.
_stand_in(
    "pkg_resources",
    resource_filename=lambda package, name: str(importlib.resources.files(package) / name),
)


def _on_first_call(compiler):
    def decorator(*given, **named):
        def decorate(function):
            compiled = functools.cache(lambda: compiler(*given, **named)(function))
            return lambda *inputs, **options: compiled()(*inputs, **options)

        return decorate

    return decorator


# librosa compiles these as it is imported, for half a minute, and the makers call hardly any.
numba.vectorize, numba.guvectorize = map(_on_first_call, (numba.vectorize, numba.guvectorize))
