"""Weft's Jupyter kernel. It passes each request to a Lua process (server.lua), and relays what that writes.

usage: kernel.py install|remove SETTINGS_AS_JSON
       kernel.py serve CONNECTION_FILE LUA_COMMAND...
"""

from __future__ import annotations

import codecs
import contextlib
import json
import os
import re
import secrets
import select
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ipykernel.kernelapp import IPKernelApp
from ipykernel.kernelbase import Kernel
from jupyter_client.kernelspec import KernelSpecManager

Message = dict[str, Any]
PIXELS_PER_POINT = 4 / 3


class LuaProcess:
    """It stays in the kernel's process group, so Jupyter's interrupts and kills reach it directly."""

    def __init__(self, command: list[str], relay: Callable[[Message], None]) -> None:
        self.relay = relay
        self.mark = "\x1e" + secrets.token_hex(8)
        reading, writing = os.pipe()
        self.process = subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            pass_fds=[reading],
            env={**os.environ, "WEFT_KERNEL_MARK": self.mark, "WEFT_KERNEL_REQUESTS": f"/dev/fd/{reading}"},
        )
        os.close(reading)
        self.requests = os.fdopen(writing, "w", encoding="utf-8")
        assert self.process.stdout and self.process.stderr
        self.stdout, self.stderr = self.process.stdout.fileno(), self.process.stderr.fileno()
        self.decoders = {pipe: codecs.getincrementaldecoder("utf-8")("replace") for pipe in (self.stdout, self.stderr)}
        self.unread = ""

    def relay_text(self, stream: str, text: str) -> None:
        if text:
            self.relay({"kind": stream, "text": text})

    def read(self, pipe: int) -> bool:
        data = os.read(pipe, 1 << 16)
        if pipe == self.stdout:
            self.unread += self.decoders[pipe].decode(data)
        else:
            self.relay_text("stderr", self.decoders[pipe].decode(data))
        return bool(data)

    def relay_whole_lines(self) -> Message | None:
        """Relays what has come on standard output, and returns the answer if that is among it."""
        lines, newline, self.unread = self.unread.rpartition("\n")
        answer = None
        for position, part in enumerate(re.split(f"{self.mark}(.*)\n", lines + newline)):
            if position % 2 == 0:
                self.relay_text("stdout", part)
            elif (message := json.loads(part))["kind"] == "answer":
                answer = message
            else:
                self.relay(message)
        return answer

    def ask(self, **request: Any) -> Message:
        print(json.dumps(request), file=self.requests, flush=True)
        while True:
            ready = select.select([self.stdout, self.stderr], [], [])[0]
            if self.stderr in ready and self.read(self.stderr):
                continue
            if not self.read(self.stdout):
                self.relay_text("stdout", self.unread)
                return {
                    "failure": f"Lua ended with status {self.process.wait()}. The next cell starts without variables."
                }
            if answer := self.relay_whole_lines():
                while select.select([self.stderr], [], [], 0)[0] and self.read(self.stderr):
                    pass
                return answer


class WeftKernel(Kernel):
    implementation = "weft"
    implementation_version = "1"
    banner = "Weft. Try help()."
    language_info = {"name": "lua", "mimetype": "text/x-lua", "file_extension": ".lua"}  # noqa: RUF012
    lua_command: list[str]
    lua: LuaProcess | None = None
    silent = False

    def ask(self, **request: Any) -> Message:
        if not self.lua or self.lua.process.poll() is not None:
            self.lua = LuaProcess(self.lua_command, self.relay)
        signal.signal(signal.SIGINT, lambda *_: None)  # Lua stops, and says so in its answer
        return self.lua.ask(**request)

    def publish(self, kind: str, content: Message) -> None:
        if not self.silent:
            self.send_response(self.iopub_socket, kind, content)

    def relay(self, message: Message) -> None:
        if message["kind"] == "picture":
            data = {"image/png": message["png"], "text/plain": f"<figure: {message.get('title', 'no title')}>"}
            size = {"width": round(message["width"] * PIXELS_PER_POINT)}
            self.publish("display_data", {"data": data, "metadata": {"image/png": size}})
        elif message["kind"] == "value":
            data = {"text/plain": message["text"]}
            self.publish("execute_result", {"data": data, "metadata": {}, "execution_count": self.execution_count})
        else:
            self.publish("stream", {"name": message["kind"], "text": message["text"]})

    def do_execute(self, code: str, silent: bool, *_: Any, **__: Any) -> Message:
        self.silent = silent
        answer = self.ask(kind="execute", code=code, number=self.execution_count)
        if "failure" not in answer:
            return {"status": "ok", "execution_count": self.execution_count, "payload": [], "user_expressions": {}}
        lines = answer["failure"].split("\n")
        error = {
            "ename": "Interrupted" if answer.get("interrupted") else "Error",
            "evalue": lines[0],
            "traceback": lines,
        }
        self.publish("error", error)
        return {"status": "error", "execution_count": self.execution_count, **error}

    def do_complete(self, code: str, cursor_pos: int) -> Message:
        answer = self.ask(kind="complete", code=code[:cursor_pos])
        return {
            "status": "ok",
            "matches": list(answer.get("matches", [])),
            "cursor_start": cursor_pos - len(answer.get("start", "")),
            "cursor_end": cursor_pos,
            "metadata": {},
        }

    def do_inspect(self, code: str, cursor_pos: int, *_: Any, **__: Any) -> Message:
        rest_of_name = re.split(r"\W", code[cursor_pos:], maxsplit=1)[0]
        text = self.ask(kind="inspect", code=code[:cursor_pos] + rest_of_name).get("text")
        return {"status": "ok", "found": bool(text), "data": {"text/plain": text} if text else {}, "metadata": {}}

    def do_is_complete(self, code: str) -> Message:
        unfinished = self.ask(kind="is_complete", code=code).get("unfinished")
        return {"status": "incomplete", "indent": "  "} if unfinished else {"status": "complete"}

    def do_shutdown(self, restart: bool) -> Message:
        if self.lua:
            self.lua.requests.close()  # Lua then ends by itself, and closes the user's files
            with contextlib.suppress(subprocess.TimeoutExpired):
                self.lua.process.wait(timeout=1)
        return {"status": "ok", "restart": restart}


def install(name: str, title: str, command: list[str], prefix: str | None = None) -> None:
    interpreter = os.path.abspath(shutil.which(command[0]) or command[0])
    python = [sys.executable, "-Xfrozen_modules=off"]  # or else ipykernel's debugger prints a warning
    argv = [*python, os.path.abspath(__file__), "serve", "{connection_file}", interpreter, *command[1:]]
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        Path(folder, "kernel.json").write_text(json.dumps({"argv": argv, "display_name": title, "language": "lua"}))
        place = KernelSpecManager().install_kernel_spec(folder, name, user=not prefix, prefix=prefix)
    print(f"Installed the kernel {title} in {place}")


def remove(name: str, title: str, **_: Any) -> None:
    if name not in KernelSpecManager().find_kernel_specs():
        sys.exit(f"weft: Jupyter has no kernel {title}")
    print(f"Removed {KernelSpecManager().remove_kernel_spec(name)}")


def main(action: str, argument: str, *lua_command: str) -> None:
    if action == "serve":
        WeftKernel.lua_command = list(lua_command[:3])  # some front ends add arguments of their own
        IPKernelApp.launch_instance(argv=["-f", argument], kernel_class=WeftKernel)
        return
    try:
        (install if action == "install" else remove)(**json.loads(argument))
    except OSError as error:
        sys.exit(f"weft: {error}")


if __name__ == "__main__":
    main(*sys.argv[1:])
