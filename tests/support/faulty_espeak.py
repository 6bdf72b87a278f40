"""espeak's workers, with words that make them fail."""

import ctypes
import sys
import time

from serve_app.models.piper.espeak import worker


def load(settings):
    read = worker.load(settings)

    def read_or_fail(text):
        if "crash" in text or "a%b" in text:
            print(text, file=sys.stderr, flush=True)
            ctypes.string_at(0)
        while "spin" in text:
            pass
        while "sleep" in text:
            time.sleep(1)
        if "doze" in text:
            time.sleep(0.2)
        return read(text)

    return read_or_fail


if __name__ == "__main__":
    worker.main(load)
