"""`python -m statelift` is the command, for where it is not on the PATH."""

import os
import signal
import sys
from pathlib import Path

if __name__ == "__main__":
    # Python ignores these signals, and the command would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execv(Path(__file__).with_name("statelift"), ["statelift", *sys.argv[1:]])
