"""Every partition of a few items."""

import numpy as np


def all_partitions(n):
    """Labels in order of first appearance, in lexicographic order."""
    partitions = [[0]]
    for _ in range(n - 1):
        partitions = [[*z, label] for z in partitions for label in range(max(z) + 2)]
    return np.array(partitions)


def count_partitions(draws, partitions):
    """How often each partition was drawn, whatever its labels."""

    def code(z):
        together = z[:, :, None] == z[:, None, :]
        return together.argmax(axis=2) @ z.shape[1] ** np.arange(z.shape[1])[::-1]

    codes, times = np.unique(code(np.asarray(draws)), return_counts=True)
    found = dict(zip(codes, times, strict=True))
    return np.array([found.get(each, 0) for each in code(partitions)])


def log_pitman_yor(z, concentration, discount):
    """By seating the items one at a time."""
    total, sizes = 0.0, {}
    for seated, label in enumerate(z):
        if seated:
            new = concentration + len(sizes) * discount
            weight = sizes[label] - discount if label in sizes else new
            total = total + np.log(weight / (seated + concentration))
        sizes[label] = sizes.get(label, 0) + 1
    return total
