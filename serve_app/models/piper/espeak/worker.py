"""The processes that run espeak: one that has done the imports, and the workers that it forks.

Messages are JSON, since a worker whose memory a text has overwritten cannot be trusted to pickle.
"""

import json
import os
import re
import resource
import signal
import socket
import sys
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import Any, cast

from piper import PhonemeType, PiperConfig, PiperVoice

from serve_app.errors import first_line
from serve_app.models.piper.espeak import leaks
from serve_app.models.piper.espeak.bounds import bound
from serve_app.models.piper.espeak.transcriber import Read, Transcriber


def load(settings: dict[str, Any]) -> Read:
    """What gives a text's phonemes, for a voice's settings."""
    leaks.plug()
    config = PiperConfig.from_dict(settings)
    voice = PiperVoice(session=cast(Any, None), config=config)  # A session is for synthesis.

    def read(text: str) -> list[str]:
        text = re.sub(r"\[(?=\[)", "[ ", text)  # Piper reads [[...]] as raw phonemes.
        sentences = voice.phonemize(bound(text.strip()))
        joined = [phoneme for sentence in sentences for phoneme in (*sentence, " ")]
        # Piper would log each phoneme that the voice lacks, and so leak the text.
        return [phoneme for phoneme in joined[:-1] if phoneme in config.phoneme_id_map]

    read("a")
    if config.phoneme_type != PhonemeType.ESPEAK:
        return read
    return Transcriber(read, config.espeak_voice, config.phoneme_id_map)


def main(load: Callable[[dict[str, Any]], Read] = load) -> None:
    """Forks a worker for each socket that comes on stdin. When that closes, all of them end."""
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # A dump is slow, and holds users' text.
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # No zombies.
    for timer in (signal.SIGPROF, signal.SIGALRM):  # Whatever was inherited.
        signal.signal(timer, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_SETMASK, [])
    control = socket.socket(fileno=sys.stdin.fileno())
    try:
        while sockets := socket.recv_fds(control, 1, 1)[1]:
            if not os.fork():
                try:
                    control.close()
                    _serve(Connection(sockets[0]), load)
                finally:
                    os._exit(0)
            os.close(sockets[0])
    finally:
        os.killpg(os.getpid(), signal.SIGKILL)


def _serve(connection: Connection, load: Callable[[dict[str, Any]], Read]) -> None:
    """Says why it cannot start, or "" once it has. Then answers each list of texts."""
    settings, cpu_limit_s, wall_limit_s = json.loads(connection.recv_bytes())
    try:
        read = load(settings)
    except Exception as error:
        connection.send_bytes(first_line(error).encode())
        return
    connection.send_bytes(b"")
    while True:
        texts = json.loads(connection.recv_bytes())
        # Either timer's signal ends the process, even in native code.
        signal.setitimer(signal.ITIMER_PROF, cpu_limit_s)
        signal.setitimer(signal.ITIMER_REAL, wall_limit_s)
        answer = json.dumps([read(text) for text in texts])
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.setitimer(signal.ITIMER_REAL, 0)
        connection.send_bytes(answer.encode())


if __name__ == "__main__":
    main()
