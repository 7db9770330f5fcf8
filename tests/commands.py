"""Running the headless command line as a user does."""

import subprocess
import sys

COMMAND = (sys.executable, "-m", "hpvscope")


def hpvscope(*arguments, fails=False, **options):
    """What the command printed: stdout, or stderr if it is meant to fail."""
    done = subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, text=True, check=False, **options)
    assert (done.returncode != 0) == fails, done.stdout + done.stderr
    assert "Traceback" not in done.stderr, done.stderr
    return done.stderr if fails else done.stdout
