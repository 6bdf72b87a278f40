"""What a StreamRequest does to an utterance, over gRPC or a WebSocket."""

from firstword.v1 import speech_pb2 as pb
from serve_app.errors import invalid
from serve_app.utterance.utterance import Utterance


def apply_request(request: pb.StreamRequest, utterance: Utterance) -> None:
    match request.WhichOneof("kind"):
        case "text":
            utterance.push_text(request.text)
        case "flush":
            utterance.flush()
        case "finalize":
            utterance.finalize()
        case "cancel":
            utterance.cancel()
        case "playback":
            utterance.report_playback(request.playback.buffered_ms)
        case "start":
            raise invalid("start came twice")
        case _:
            raise invalid("a message is empty, or of an unknown kind")
