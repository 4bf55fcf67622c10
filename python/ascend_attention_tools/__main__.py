import sys

from ascend_attention_tools.entry import main

sys.exit(main())
