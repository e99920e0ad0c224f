"""Two plain operations for rules, each with a faster twin in `compiled.intrinsics`."""

SCRATCH_BYTES = 128


def pick(values: tuple[int, ...], place: int) -> int:
    """`values[place]`. Compiled, plain indexing is a jump that the processor keeps mispredicting."""
    return values[place]


def scratch() -> bytearray:
    """SCRATCH_BYTES zeros to work in, which must not outlive the function that asks for them."""
    return bytearray(SCRATCH_BYTES)
