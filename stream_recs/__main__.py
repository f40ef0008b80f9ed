"""The `stream-recs` program. Most of a short command's time goes on imports, so this sets Python up for them."""

import gc
import os
import sys


def run() -> int:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its idle threads spin, and our matrices are small
    gc.disable()
    try:
        from stream_recs.cli.main import main
    except KeyboardInterrupt:
        print("stream-recs: interrupted", file=sys.stderr)
        return 1
    gc.freeze()
    gc.enable()
    return main()


if __name__ == "__main__":
    sys.exit(run())
