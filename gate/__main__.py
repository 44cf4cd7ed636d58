import sys

from gate._cli import main

sys.exit(main())
