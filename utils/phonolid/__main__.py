import sys

from phonolid.cli import main

sys.exit(main())
