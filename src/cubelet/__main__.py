"""`python -m cubelet`."""

import sys

from cubelet._cli import main

if __name__ == "__main__":
    sys.exit(main())
