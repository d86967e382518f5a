"""measure.py [NAME=VALUE]... -- PROGRAM [ARGUMENT]...

Runs a program with those variables, and prints its wall time in nanoseconds and its peak resident bytes.
"""

import os
import sys
import time

split = sys.argv.index("--")
variables = {**os.environ, **dict(word.split("=", 1) for word in sys.argv[1:split])}
command = sys.argv[split + 1 :]
silence = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]

began = time.perf_counter_ns()
_, status, usage = os.wait4(os.posix_spawn(command[0], command, variables, file_actions=silence), 0)
elapsed = time.perf_counter_ns() - began
if status != 0:
    sys.exit(f"it ended with the status {os.waitstatus_to_exitcode(status)}")
print(elapsed, usage.ru_maxrss * 1024)
