"""Example data."""

from collections.abc import Callable

import pandas as pd


def southern_women() -> pd.DataFrame:
    """Which of 14 social events each of 18 women attended.

    From Davis, Gardner and Gardner (1941), "Deep South", as distributed with NetworkX (BSD-3).
    """
    import networkx

    graph = networkx.davis_southern_women_graph()
    women, events = graph.graph["top"], graph.graph["bottom"]
    attended = [[int(graph.has_edge(woman, event)) for event in events] for woman in women]
    return pd.DataFrame(attended, index=pd.Index(women, name="id"), columns=events)


TRAIT_EXAMPLES: dict[str, Callable[[], pd.DataFrame]] = {"southern_women": southern_women}
