"""Talks to an installed kernel as Jupyter does. usage: kernel_check.py KERNEL_NAME"""

import base64
import io
import sys
from typing import Any

from jupyter_client.manager import start_new_kernel
from PIL import Image

PATIENCE = 60
manager, client = start_new_kernel(kernel_name=sys.argv[1], startup_timeout=PATIENCE)


def run(code: str, interrupt: bool = False) -> list[tuple[str, Any]]:
    """The cell's outputs in order. With `interrupt`, it is stopped once it has printed."""
    outputs: list[tuple[str, Any]] = []

    def take(message: dict[str, Any]) -> None:
        kind, content = message["msg_type"], message["content"]
        if kind == "stream":
            outputs.append((content["name"], content["text"]))
            if interrupt:
                manager.interrupt_kernel()
        elif kind == "execute_result":
            outputs.append(("value", content["data"]["text/plain"]))
        elif kind == "display_data":
            outputs.append(("picture", Image.open(io.BytesIO(base64.b64decode(content["data"]["image/png"]))).format))
        elif kind == "error":
            outputs.append((content["ename"], content["evalue"]))

    client.execute_interactive(code, output_hook=take, timeout=PATIENCE, stop_on_error=False)
    return outputs


def same(expected: object, found: object) -> None:
    assert expected == found, f"expected {expected!r}, found {found!r}"


def ask(kind: str, *arguments: object) -> dict[str, Any]:
    getattr(client, kind)(*arguments)
    return client.get_shell_msg(timeout=PATIENCE)["content"]


try:
    same([("value", '"20 °C"')], run('local label = "20 °C"\nlabel'))
    same([("Error", "input 2:2: no")], run("local kept = 7\nerror 'no'"))
    drawn = run("io.write 'before'\nshow { 1, 3, 2 }\nprint 'after'\nweft.plot.lines { 1, 2 }")
    same([("stdout", "before"), ("picture", "PNG"), ("stdout", "after\n"), ("picture", "PNG")], drawn)
    same([("stderr", "warning")], run("io.stderr:write 'warning';"))
    same([("stdout", "\ufffd\n")], run("print '\\255'"))
    same(("Interrupted", "input 6:2: interrupted"), run("print 'begun'\nwhile true do end", interrupt=True)[-1])
    manager.interrupt_kernel()  # while idle
    same([("value", "7")], run("kept"))

    completion = ask("complete", "'°', weft.linsp(1)", 15)
    same((["linspace"], 10, 15), (completion["matches"], completion["cursor_start"], completion["cursor_end"]))
    same([], ask("complete", "nothing.here", 12)["matches"])
    assert "in Pa s" in ask("inspect", "weft.rtm.fill { mesh = ", 23)["data"]["text/plain"]
    assert ask("inspect", "weft.linspace", 8)["data"]["text/plain"].startswith("weft.linspace(")
    same("incomplete", ask("is_complete", "for i = 1, 2 do")["status"])

    assert "status 3" in run("os.exit(3)")[0][1]
    same([("value", "nil")], run("kept"))
finally:
    client.stop_channels()
    manager.shutdown_kernel()
