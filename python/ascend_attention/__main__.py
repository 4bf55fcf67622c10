import sys

from ascend_attention.cli import main

sys.exit(main())
