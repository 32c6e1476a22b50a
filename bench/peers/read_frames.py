"""Times 300 synthetic IRBIS frames of 320 x 256 in NumPy, pandas and Weft: the median of three loads each.

usage: read_frames.py [point|comma]   the frames' decimal mark; points suit NumPy best
"""

import io
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

HEADER = "[Settings]\nImageWidth=320\nImageHeight=256\nTempUnit=°C\n[Data]\n"
MARK = "," if sys.argv[1:] == ["comma"] else "."


def write_frames(folder: Path) -> list[Path]:
    generator = np.random.default_rng(1)
    texts = np.array([f"{value / 100:.2f}".replace(".", MARK) for value in range(2000, 18000)], dtype=object)
    paths = [folder / f"frame_{number}.asc" for number in range(300)]
    for path in paths:
        rows = generator.choice(texts, (256, 320)).tolist()
        path.write_text(HEADER + "".join("\t".join(row) + "\n" for row in rows), encoding="latin-1", newline="\r\n")
    return paths


def with_numpy(path: Path) -> Any:
    source = path if MARK == "." else io.BytesIO(path.read_bytes().replace(b",", b"."))
    return np.loadtxt(source, dtype=np.float32, delimiter="\t", skiprows=5, encoding="latin-1")


def with_pandas(path: Path) -> Any:
    return pd.read_csv(
        path, sep="\t", decimal=MARK, skiprows=5, header=None, encoding="latin-1", na_filter=False
    ).to_numpy(np.float32)


def report(peer: str, read: Callable[[Path], Any], paths: list[Path]) -> None:
    times = []
    for _ in range(3):
        start = time.perf_counter()
        frames = np.stack([read(path) for path in paths])
        times.append(time.perf_counter() - start)
    facts = {"ms": round(1e3 * statistics.median(times)), "mean": frames.mean(dtype=np.float64)}
    print(json.dumps({"workload": "read_frames", "peer": peer, **facts}), flush=True)


with tempfile.TemporaryDirectory() as name:
    files = write_frames(Path(name))
    report(f"numpy {np.__version__}", with_numpy, files)
    report(f"pandas {pd.__version__}", with_pandas, files)
    root = Path(__file__).resolve().parents[2]
    subprocess.run([root / "bin/weft", "run", root / "bench/read_frames.lua", name], check=True)
