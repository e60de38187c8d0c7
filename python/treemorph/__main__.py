"""``python -m treemorph``."""

from .cli import main

main()
