"""Textbook finite-element baselines for the two simulators, on scikit-fem and SciPy.

usage: fem_baselines.py heat|fill
Each runs once and prints its time and a result to check against.
"""

import json
import sys
import time

import numpy as np
import skfem
from scipy.sparse import diags
from scipy.sparse.linalg import cg, spsolve
from skfem.models import laplace, mass, unit_load


def heat() -> dict[str, float]:
    """A 207 x 207 x 2.3 mm sheet on 161 x 161 x 9 nodes: 2 s in air, then 10 s on a mould. BDF2, 0.1 s steps."""
    side = np.linspace(0, 0.207, 161)
    mesh = skfem.MeshHex.init_tensor(side, side, np.linspace(0, 2.3e-3, 9))
    basis = skfem.Basis(mesh, skfem.ElementHex1(), intorder=2)
    stiffness, capacity = 0.36 * laplace.assemble(basis), 1745 * 1033 * mass.assemble(basis)
    x, y, z = mesh.p
    top, bottom = z > 2.29e-3, z < 1e-9
    edge = lambda v: np.where((v < 1e-9) | (v > 0.207 - 1e-9), 0.5, 1)
    area = (top | bottom) * edge(x) * edge(y) * side[1] ** 2
    mould = bottom & (abs(x - 0.1035) < 0.04) & (abs(y - 0.1035) < 0.06)
    now = 130 + 5 * np.cos(np.pi * x / 0.207)
    for steps, touching in ((20, 0 * mould), (100, mould)):
        film, outside, before = area * np.where(touching, 500, 10), np.where(touching, 30, 26.85), now
        for step in range(steps):
            if step < 2:  # backward Euler starts each stage
                matrix = (stiffness + diags(film) + (1.5 if step else 1) / 0.1 * capacity).tocsr()
                jacobi = diags(1 / matrix.diagonal())
            history = capacity @ (2 * now - 0.5 * before if step else now) / 0.1
            before, now = now, cg(matrix, history + film * outside, 2 * now - before, rtol=1e-6, M=jacobi)[0]
    return {"top_centre_c": now[np.argmin(np.hypot(x - 0.1035, y - 0.1035) + ~top)]}


def fill() -> dict[str, float]:
    """A 390 x 290 mm plate on 79 x 59 nodes, filled from its centre, one pressure solve per filled node."""
    mesh = skfem.MeshTri.init_tensor(np.linspace(-0.195, 0.195, 79), np.linspace(-0.145, 0.145, 59))
    basis = skfem.Basis(mesh, skfem.ElementTriP1())
    darcy = skfem.BilinearForm(lambda u, v, _: 96.6e-12 * u.grad[0] * v.grad[0] + 38.6e-12 * u.grad[1] * v.grad[1])
    matrix, room = darcy.assemble(basis).tocsr() / 0.062, 0.583 * unit_load.assemble(basis)
    inlet = np.hypot(*mesh.p) < 6.5e-3
    full, clock, tiny = inlet.copy(), 0.0, 1e-9 * room.min()
    while not full.all():
        pressure, wet = 91e3 * inlet, np.flatnonzero(full & ~inlet)
        if wet.size:
            pressure[wet] = spsolve(matrix[wet][:, wet].tocsc(), -matrix[wet] @ pressure)
        inflow = -(matrix @ pressure) * ~full
        step = (room[inflow > 0] / inflow[inflow > 0]).min()
        clock, room = clock + step, room - step * inflow
        full |= room < tiny
    return {"fill_time_s": clock}


if __name__ == "__main__":
    start = time.perf_counter()
    result = {"heat": heat, "fill": fill}[sys.argv[1]]()
    print(
        json.dumps(
            {"workload": sys.argv[1], "peer": "scikit-fem", "ms": round(1e3 * (time.perf_counter() - start)), **result}
        )
    )
