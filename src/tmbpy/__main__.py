"""`python -m tmbpy` is the `tmbpy` command."""

import sys

from tmbpy.command import main

if __name__ == "__main__":
    sys.exit(main())
