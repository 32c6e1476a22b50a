"""Timing shared by the peer scripts."""

import json
import statistics
import time
from collections.abc import Callable


def report(workload: str, peer: str, step: Callable[[], object], **facts: object) -> None:
    """Print the median time of `step` as one JSON line, after two warm-up calls."""
    step()
    step()
    times: list[float] = []
    while len(times) < 5 or sum(times) < 1:
        start = time.perf_counter()
        step()
        times.append(time.perf_counter() - start)
    print(json.dumps({"workload": workload, "peer": peer, "ms": round(1e3 * statistics.median(times), 4), **facts}))
