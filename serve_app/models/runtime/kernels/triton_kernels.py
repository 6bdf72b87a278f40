# mypy: disable-error-code="no-untyped-def, untyped-decorator"
"""The kernels behind fused.py. Interpreted on a CPU and compiled for GPUs, never run on one.

They compute in float32. An RMS norm scales a whole row, so it commutes with the product that
follows it: the kernel after that product applies it, which saves the norm's own launch.
"""

import triton
import triton.language as tl


@triton.jit
def _norm_scale(row, WIDTH: tl.constexpr, BLOCK: tl.constexpr, EPS: tl.constexpr):
    at = tl.arange(0, BLOCK)
    x = tl.load(row + at, at < WIDTH, 0.0).to(tl.float32)
    return tl.rsqrt(tl.sum(x * x, 0) / WIDTH + EPS)


@triton.jit
def _projected(qkv, bias, at, scale):
    y = tl.load(qkv + at).to(tl.float32) * scale
    if bias is not None:
        y += tl.load(bias + at).to(tl.float32)
    return y


@triton.jit
def _rotated_head(qkv, bias, norm, head, cos, sin, scale, D: tl.constexpr, EPS: tl.constexpr):
    """Key heads are numbered after the query heads."""
    at = tl.arange(0, D)
    own_at, other_at = head * D + at, head * D + (at + D // 2) % D
    own, other = _projected(qkv, bias, own_at, scale), _projected(qkv, bias, other_at, scale)
    if norm is not None:
        head_scale = tl.rsqrt(tl.sum(own * own, 0) / D + EPS)
        own *= tl.load(norm + own_at).to(tl.float32) * head_scale
        other *= tl.load(norm + other_at).to(tl.float32) * head_scale
    return own * tl.load(cos + at).to(tl.float32) + other * tl.load(sin + at).to(tl.float32)


@triton.jit(do_not_specialize=["length", "offset", "position"])
def attend(
    x, qkv, bias, norm, cos, sin, keys, values, out, length, offset, position,
    WIDTH: tl.constexpr, BLOCK: tl.constexpr, EPS: tl.constexpr,
    NUM_Q: tl.constexpr, NUM_KV: tl.constexpr, D: tl.constexpr, CELLS: tl.constexpr,
):  # fmt: skip
    """One query head of one stream, for row `offset` of its `length`, which is at `position`."""
    stream, head = tl.program_id(0), tl.program_id(1)
    row, kv_head = stream * length + offset, head // (NUM_Q // NUM_KV)
    at, cells = tl.arange(0, D), tl.arange(0, CELLS)
    scale = _norm_scale(x + row * WIDTH, WIDTH, BLOCK, EPS)
    qkv += row * (NUM_Q + 2 * NUM_KV) * D
    cos, sin = cos + position * D, sin + position * D
    q = _rotated_head(qkv, bias, norm, head, cos, sin, scale, D, EPS)
    k = _rotated_head(qkv, bias, norm, NUM_Q + kv_head, cos, sin, scale, D, EPS)
    v = _projected(qkv, bias, (NUM_Q + NUM_KV + kv_head) * D + at, scale)

    # Programs that share a key head run in any order, so none reads the cell being written.
    first = (stream * NUM_KV + kv_head) * CELLS * D
    keys, values = keys + first, values + first
    if head % (NUM_Q // NUM_KV) == 0:
        tl.store(keys + position * D + at, k)
        tl.store(values + position * D + at, v)
    places = cells[:, None] * D + at[None, :]
    is_past = places < position * D
    all_k = tl.where(is_past, tl.load(keys + places, is_past, 0.0).to(tl.float32), k[None, :])
    all_v = tl.where(is_past, tl.load(values + places, is_past, 0.0).to(tl.float32), v[None, :])

    scores = tl.sum(all_k * q[None, :], 1) * D**-0.5
    scores = tl.where(cells <= position, scores, -float("inf"))
    shares = tl.exp(scores - tl.max(scores, 0))
    y = tl.sum(all_v * shares[:, None], 0) / tl.sum(shares, 0)
    tl.store(out + (row * NUM_Q + head) * D + at, y)


@triton.jit
def store_paged(
    x, qkv, bias, norm, cos, sin, keys, values, places,
    WIDTH: tl.constexpr, BLOCK: tl.constexpr, EPS: tl.constexpr,
    NUM_Q: tl.constexpr, NUM_KV: tl.constexpr, D: tl.constexpr, PAGE: tl.constexpr,
):  # fmt: skip
    """One key head of one position."""
    head, row, at = tl.program_id(0), tl.program_id(1), tl.arange(0, D)
    position, block = tl.load(places + 3 * row + 1), tl.load(places + 3 * row + 2)
    scale = _norm_scale(x + row * WIDTH, WIDTH, BLOCK, EPS)
    qkv += row * (NUM_Q + 2 * NUM_KV) * D
    cos, sin = cos + position * D, sin + position * D
    cell = ((block * PAGE + position % PAGE) * NUM_KV + head) * D
    tl.store(
        keys + cell + at, _rotated_head(qkv, bias, norm, NUM_Q + head, cos, sin, scale, D, EPS)
    )
    tl.store(values + cell + at, _projected(qkv, bias, (NUM_Q + NUM_KV + head) * D + at, scale))


@triton.jit
def attend_paged(
    x, qkv, bias, norm, cos, sin, keys, values, places, table, out,
    WIDTH: tl.constexpr, BLOCK: tl.constexpr, EPS: tl.constexpr,
    NUM_Q: tl.constexpr, NUM_KV: tl.constexpr, D: tl.constexpr,
    PAGE: tl.constexpr, PAGES: tl.constexpr, TILE: tl.constexpr,
):  # fmt: skip
    """One query head of one position. Those that share a key head run side by side, for L2."""
    head, row, at = tl.program_id(0), tl.program_id(1), tl.arange(0, D)
    slot, position = tl.load(places + 3 * row), tl.load(places + 3 * row + 1).to(tl.int32)
    scale = _norm_scale(x + row * WIDTH, WIDTH, BLOCK, EPS)
    qkv += row * (NUM_Q + 2 * NUM_KV) * D
    cos, sin = cos + position * D, sin + position * D
    q = _rotated_head(qkv, bias, norm, head, cos, sin, scale, D, EPS) * D**-0.5

    # A running softmax: the sums are rescaled whenever a tile has a higher score.
    highest, total = tl.full([1], -float("inf"), tl.float32), tl.zeros([1], tl.float32)
    y, start = tl.zeros([D], tl.float32), position * 0
    while start <= position:
        past = start + tl.arange(0, TILE)
        is_past = past <= position
        blocks = tl.load(table + slot * PAGES + past // PAGE, is_past, 0)
        cells = ((blocks * PAGE + past % PAGE) * NUM_KV + head // (NUM_Q // NUM_KV)) * D
        k = tl.load(keys + cells[:, None] + at[None, :], is_past[:, None], 0.0).to(tl.float32)
        v = tl.load(values + cells[:, None] + at[None, :], is_past[:, None], 0.0).to(tl.float32)
        scores = tl.where(is_past, tl.sum(k * q[None, :], 1), -float("inf"))
        higher = tl.maximum(highest, tl.max(scores, 0))
        shares, kept = tl.exp(scores - higher), tl.exp(highest - higher)
        total = total * kept + tl.sum(shares, 0)
        y = y * kept + tl.sum(v * shares[:, None], 0)
        highest = higher
        start += TILE
    tl.store(out + (row * NUM_Q + head) * D + at, y / total)


@triton.jit
def gate(
    x, gate_up, out,
    WIDTH: tl.constexpr, BLOCK: tl.constexpr, EPS: tl.constexpr, INNER: tl.constexpr,
):  # fmt: skip
    row, at = tl.program_id(0), tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)
    scale = _norm_scale(x + row * WIDTH, WIDTH, BLOCK, EPS)
    gate_up += row * 2 * INNER
    opening = tl.load(gate_up + at, at < INNER, 0.0).to(tl.float32) * scale
    up = tl.load(gate_up + INNER + at, at < INNER, 0.0).to(tl.float32) * scale
    tl.store(out + row * INNER + at, opening / (1 + tl.exp(-opening)) * up, at < INNER)


@triton.jit(do_not_specialize=["temperature_stride", "uniform_stride"])
def sample(
    logits, temperatures, uniforms, out, temperature_stride, uniform_stride,
    VOCABULARY: tl.constexpr, BLOCK: tl.constexpr,
    TOP_K: tl.constexpr, RANKS: tl.constexpr, TOP_P: tl.constexpr,
):  # fmt: skip
    row, at, ranks = tl.program_id(0), tl.arange(0, BLOCK), tl.arange(0, RANKS)
    rest = tl.load(logits + row * VOCABULARY + at, at < VOCABULARY, 0.0).to(tl.float32)
    rest = tl.where(at < VOCABULARY, rest, -float("inf"))
    scores, tokens = tl.full([RANKS], -float("inf"), tl.float32), tl.zeros([RANKS], tl.int32)
    for rank in range(TOP_K):
        score, token = tl.max(rest, 0, return_indices=True)
        scores = tl.where(ranks == rank, score, scores)
        tokens = tl.where(ranks == rank, token, tokens)
        rest = tl.where(at == token, -float("inf"), rest)

    temperature = tl.load(temperatures + row * temperature_stride)
    shares = tl.exp((scores - tl.max(scores, 0)) / tl.maximum(temperature, 1e-5))
    if TOP_P < 1:
        shares = tl.where(tl.cumsum(shares, 0) - shares < TOP_P * tl.sum(shares, 0), shares, 0.0)
    target = tl.load(uniforms + row * uniform_stride) * tl.sum(shares, 0)
    target = tl.where(temperature > 0, target, 0.0)
    # The last rank with a share that starts below the target: rounding cannot pick a masked one.
    is_reached = (tl.cumsum(shares, 0) - shares < target) & (shares > 0)
    chosen = tl.max(tl.where(is_reached, ranks, 0), 0)
    # A row of NaNs must still give a token that can be looked up.
    tl.store(out + row, tl.minimum(tl.sum(tl.where(ranks == chosen, tokens, 0), 0), VOCABULARY - 1))


@triton.jit
def snake(x, frequency, gain, out, count, CHANNELS: tl.constexpr, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    wide = tl.load(x + at, at < count, 0.0).to(tl.float32)
    wave = tl.sin(wide * tl.load(frequency + at % CHANNELS))
    tl.store(out + at, wide + wave * wave * tl.load(gain + at % CHANNELS), at < count)
