"""Drives a program through a pseudo-terminal, as a user at the keyboard would.

usage: terminal.py STEPS_AS_JSON COMMAND...
A step has any of `type` (keys), `pause` (seconds) and `expect` (plain text). The screen's text since the last
expectation is printed for each, as a JSON list, and then the exit status.
"""

import json
import re
import sys
import time

import pexpect

PATIENCE = 60
ESCAPES = re.compile(r"\x1b\[[0-9;?]*[@A-Za-z]|\r")


def main(steps: str, command: str, *arguments: str) -> None:
    child = pexpect.spawn(command, list(arguments), encoding="utf-8", timeout=PATIENCE, dimensions=(40, 120))
    child.delaybeforesend = None
    screens = []
    for step in json.loads(steps):
        child.send(step.get("type", ""))
        time.sleep(step.get("pause", 0))
        if "expect" in step:
            if child.expect_exact([step["expect"], pexpect.EOF, pexpect.TIMEOUT]) != 0:
                sys.exit(f"expected {step['expect']!r}, and saw {child.before!r}")
            screens.append(ESCAPES.sub("", child.before))
    child.expect(pexpect.EOF)
    child.close()
    print(json.dumps({"screens": screens, "status": child.exitstatus}))


if __name__ == "__main__":
    main(*sys.argv[1:])
