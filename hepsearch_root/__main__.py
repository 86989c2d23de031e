import sys

from hepsearch_root.cli import main

sys.exit(main())
