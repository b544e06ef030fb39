"""Runs live/compare.py with the Python that has vLLM, and installs that first (6 GB)."""

import os
import subprocess
import sys

from common.processes import ROOT

if __name__ == "__main__":
    install = [ROOT / "scripts/venv", ROOT / "tests/interop/requirements.txt"]
    python = subprocess.check_output(install, text=True).strip() + "/bin/python"
    os.execv(python, [python, "-m", "live.compare", *sys.argv[1:]])
