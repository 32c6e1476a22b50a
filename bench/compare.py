"""Times each workload in Weft and in its fastest peer, in turns, and prints a Markdown table.

usage: compare.py [ROUNDS] [WORKLOAD ...]
"""

import json
import os
import statistics
import subprocess
import sys
from pathlib import Path
from typing import Any

HERE = Path(__file__).parent
WORKLOADS = ["pinn_residual", "pinn_se", "vae", "rtm_cnn", "rtm_convlstm", "rtm_transformer", "small_mlp"]


def measure(command: list[str], **settings: str) -> dict[str, Any]:
    """The JSON line that the command prints last."""
    output = subprocess.run(command, env=os.environ | settings, check=True, stdout=subprocess.PIPE, text=True).stdout
    return json.loads(output.splitlines()[-1])


def compare(workload: str, rounds: int) -> str:
    """One row: the median of each side over the rounds, and the ratio of the slower interpreter."""
    results: dict[str, list[dict[str, Any]]] = {"lua5.4": [], "luajit": [], "peer": []}
    for _ in range(rounds):
        for side, found in results.items():
            program = HERE / ("peers/best" if side == "peer" else "run")
            found.append(measure([str(program), workload], WEFT_LUA=side))
    if len({found[0]["parameters"] for found in results.values()}) > 1:
        sys.exit(f"{workload}: the two sides have different numbers of weights")
    lua, jit, peer = (statistics.median(row["ms"] for row in found) for found in results.values())
    fastest = min(results["peer"], key=lambda row: row["ms"])["peer"]
    return f"| `{workload}` | {lua:.3g} | {jit:.3g} | {peer:.3g}, {fastest} | {peer / max(lua, jit):.1f} |"


def main(arguments: list[str]) -> None:
    rounds = int(arguments.pop(0)) if arguments and arguments[0].isdigit() else 3
    print("| Workload | Lua 5.4, ms | LuaJIT, ms | Fastest peer, ms | Ratio |\n|---|---|---|---|---|")
    for workload in arguments or WORKLOADS:
        print(compare(workload, rounds), flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
