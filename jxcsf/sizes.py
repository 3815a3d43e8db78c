"""Array sizes. Each new shape compiles, so sizes are rounded up to a few."""


def padded_size(size: int, least_step: int) -> int:
    """`size` rounded up, to one of at most eight sizes per doubling."""
    step = max(least_step, 2 ** (int(size).bit_length() - 4))
    return -(-size // step) * step
