"""The peer: three bare grpc.aio processes that pass bytes over the same hops, and parse nothing.

python -m load_tests.overhead.echo lm|decoder PORT, or router PORT LM_PORT DECODER_PORT
"""

import sys

import grpc
import uvloop

from firstword.v1 import speech_pb2 as pb
from load_tests.overhead.null_family import FRAME_BYTES, HOP, WORD_FRAMES

SERVICE = "firstword.v1.SpeechService"
_PACKET = pb.Event(audio=pb.Audio(data=bytes(2 * HOP * WORD_FRAMES)))
_ANSWERS = {
    "lm": bytes(FRAME_BYTES * WORD_FRAMES),
    "decoder": pb.StreamResponse(event=_PACKET).SerializeToString(),
}


async def serve(role: str, port: str, *stage_ports: str) -> None:
    stages = [
        grpc.aio.insecure_channel(f"127.0.0.1:{other}").stream_stream(f"/{SERVICE}/Stream")
        for other in stage_ports
    ]

    async def answer(requests, context) -> None:
        while await context.read() is not grpc.aio.EOF:
            await context.write(_ANSWERS[role])

    async def route(requests, context) -> None:
        calls = [stage() for stage in stages]
        try:
            await context.read()  # The start message.
            await context.write(b"")  # In place of Started.
            while (data := await context.read()) is not grpc.aio.EOF:
                for call in calls:
                    await call.write(data)
                    data = await call.read()
                await context.write(data)
        finally:
            for call in calls:
                call.cancel()

    server = grpc.aio.server()
    handler = grpc.stream_stream_rpc_method_handler(route if stages else answer)
    server.add_generic_rpc_handlers(
        [grpc.method_handlers_generic_handler(SERVICE, {"Stream": handler})]
    )
    server.add_insecure_port(f"127.0.0.1:{port}")
    await server.start()
    await server.wait_for_termination()


if __name__ == "__main__":
    uvloop.run(serve(*sys.argv[1:]))
