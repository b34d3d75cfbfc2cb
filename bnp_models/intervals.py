"""Central intervals, as every table and plot names them."""


def interval_ends(level: float) -> dict[str, float]:
    """The quantiles that bound a central interval, by names such as "2.5%"."""
    if not 0 < level < 1:
        raise ValueError(f"`level` must lie between 0 and 1, got {level}.")
    return {f"{100 * share:.6g}%": share for share in ((1 - level) / 2, (1 + level) / 2)}
