"""Stands in for benchdnn: it answers each case with what a table has for its words.

An answer is the case's output, with @ for its number, and then perhaps a way to die.
"""

import json
import os
import signal
import sys
import time
from pathlib import Path

answers = json.loads(Path(sys.argv[1]).read_text())
driver, *words = sys.argv[2:]
options, perf, printed = [], "--mode=P" in words, ""
if any(word.startswith("--mode=") and len(word) > len("--mode=P") for word in words):
    sys.exit("Error: mode value is invalid.")  # As since 3.13.
for word in words:
    if word == "--reset":
        options = []
    elif word.startswith("-"):
        options += [word] * (not word.startswith(("--mode=", "--perf-template=")))
    else:
        output, _, fate = answers[" ".join([driver, *options, word])].partition("!")
        for line in output.splitlines(keepends=True):
            if perf == line.startswith("perf,"):
                line = line.replace("@:", f"{printed.count('__REPRO')}:")
                printed += line
                print(line, end="", flush=True)
        if perf and "perf," not in output:
            print("perf,cpu,,,x,0,0,0,0,0,0", flush=True)
        if fate == "hang":
            time.sleep(600)
        elif fate == "segfault":
            os.kill(os.getpid(), signal.SIGSEGV)
        elif fate:
            sys.exit(int(fate))
print(f"tests:{printed.count('__REPRO')} passed:0")
sys.exit(":FAILED" in printed)
