import sys

from stream_recs.cli.main import main

sys.exit(main())
