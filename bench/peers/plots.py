"""The figures of bench/plots.lua, at the same size, in Matplotlib."""

import io
import time
from collections.abc import Callable

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure


def cpu_seconds(draw: Callable[[Axes], object]) -> float:
    started = time.process_time()
    figure = Figure(figsize=(400 / 72, 260 / 72), dpi=144)
    draw(figure.add_subplot())
    figure.savefig(io.BytesIO(), format="png")
    return time.process_time() - started


random = np.random.default_rng(1)
x, y, field = random.normal(size=10**6), random.normal(size=10**6), random.normal(size=(2000, 2000))
cases: dict[str, Callable[[Axes], object]] = {
    "line": lambda axes: axes.plot(y),
    "scatter": lambda axes: axes.plot(x, y, ".", markersize=1.2, markeredgewidth=0, alpha=0.12),  # faster than scatter
    "histogram": lambda axes: axes.hist(y, 100, histtype="stepfilled"),
    "map": lambda axes: axes.figure.colorbar(axes.imshow(field)),
}
for name, draw in cases.items():
    print(f"{name:10} {min(cpu_seconds(draw) for _ in range(2)):.2f} s")
