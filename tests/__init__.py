"""Settings for the tests' own process and those that it starts. They must be made before NumPy is imported."""

import os

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its idle threads spin
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or each of hundreds of commands would compile the package anew
