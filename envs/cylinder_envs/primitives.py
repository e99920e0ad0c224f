"""Two plain operations for rules, each with a faster twin in `compiled.intrinsics`."""

SCRATCH_BYTES = 128


def pick(values: tuple[int, ...], place: int) -> int:
    """`values[place]`. Plain indexing compiles to a jump that the processor often mispredicts."""
    return values[place]


def scratch() -> bytearray:
    """SCRATCH_BYTES zeros to work in, which must not outlive the function that asks for them."""
    return bytearray(SCRATCH_BYTES)
