"""What a StreamRequest does to an utterance, over gRPC or a WebSocket."""

from collections.abc import Mapping

from firstword.v1 import speech_pb2 as pb
from serve_app.access.keys import Key
from serve_app.errors import invalid
from serve_app.routing.router import Router, WholeText
from serve_app.utterance.utterance import Utterance


async def open_stream(
    router: Router,
    first: pb.StreamRequest,
    key: Key | None,
    headers: Mapping[str, str],
    whole_text: WholeText | None = None,
) -> Utterance:
    if first.HasField("resume"):
        return await router.resume(first.resume, key, headers)
    if not first.HasField("start"):
        raise invalid("the first message must be start")
    return await router.open(first.start, key, headers, whole_text)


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
        case "resume":
            raise invalid("resume came in the middle of an utterance")
        case _:
            raise invalid("a message is empty, or of an unknown kind")
