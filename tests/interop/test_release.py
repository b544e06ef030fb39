"""The release workflow."""

import subprocess

from support.process import ROOT, output_of


def test_the_workflow_passes_actionlint():
    actionlint = output_of("conda-program", "actionlint=1.7.12", "actionlint")
    done = subprocess.run([actionlint], cwd=ROOT, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "")
