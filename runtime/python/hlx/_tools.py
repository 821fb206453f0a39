"""The command-line tools that the wheel holds."""

import os
import signal
import sys
from pathlib import Path
from typing import NoReturn

FOLDER = Path(__file__).parent / "bin"


def main() -> NoReturn:
    """Becomes the tool whose name this script has."""
    # Python ignores this signal, and the tool would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    tool = str(FOLDER / Path(sys.argv[0]).name)
    os.execv(tool, [tool, *sys.argv[1:]])
