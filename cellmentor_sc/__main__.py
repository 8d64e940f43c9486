"""`python -m cellmentor_sc` is the command `cellmentor`, and by itself runs the demonstration."""

import sys

from ._cli.main import main

if __name__ == "__main__":
    arguments = sys.argv[1:]
    sys.exit(main(["demo", *arguments] if not arguments or arguments[0].startswith("--output") else arguments))
