import subprocess
import sys

from support.backends import ROOT


def test_the_page_of_the_simulators_api_is_current():
    generated = subprocess.check_output([sys.executable, ROOT / ".ci/api_page.py"], text=True)
    assert (ROOT / "docs/reference/simulator_api.md").read_text() == generated
    implemented, lacking = generated.split("## The cube")[1].split("##")[0].split("**Lacking:**")
    assert "`Mmad`," in implemented
    assert "`LoadImageToLocal`" in lacking
