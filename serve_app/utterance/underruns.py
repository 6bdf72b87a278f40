"""Why a listener ran out of audio."""

from serve_app.telemetry.catalog import UnderrunCause
from serve_app.timers import LagMeter
from serve_app.utterance.messages import Underrun


def cause_of(underrun: Underrun, lag: LagMeter) -> UnderrunCause:
    """The client if it was late. Otherwise, whatever had the late packet for longest."""
    if excuse := underrun.excuse:
        # While the router stands still it reads no text and writes no audio, whoever is on time.
        stalled_s = lag.stalled_s(underrun.dry_at, excuse.until)
        return "router" if stalled_s > max(0, excuse.until - underrun.dry_at) / 2 else excuse.cause
    start, end = underrun.wanted_at, underrun.sent_at
    fed_at, decoded_at = (min(max(at, start), end) for at in underrun.path[:2])
    lm_s = fed_at - start - lag.stalled_s(start, fed_at)
    decoder_s = decoded_at - fed_at - lag.stalled_s(fed_at, decoded_at)
    shares: dict[UnderrunCause, float] = {
        "router": end - start - lm_s - decoder_s,
        "lm": lm_s,
        "decoder": decoder_s,
    }
    return max(shares, key=shares.__getitem__)
