"""Runs the command as `python -m oc_backend`."""

import sys

from oc_backend.cli import main

sys.exit(main())
