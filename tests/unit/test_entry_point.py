import os
import subprocess
import sys

# Runs a command, then does what the stages do, and prints how many threads that started.
PROGRAM = """
import contextlib, sys, psutil
from memstream.ops.cli.main import main

assert "numpy" not in sys.modules
sys.argv = ["memstream", "--help"]
with contextlib.suppress(SystemExit):
    main()
before = psutil.Process().num_threads()
import numpy

numpy.ones((512, 512)) @ numpy.ones((512, 512))
print(psutil.Process().num_threads() - before)
"""


def test_numpy_starts_no_threads_in_a_command():
    environment = {name: value for name, value in os.environ.items() if not name.endswith("_NUM_THREADS")}
    ran = subprocess.run([sys.executable, "-c", PROGRAM], env=environment, capture_output=True, text=True, check=True)
    assert ran.stdout.split()[-1] == "0"


def test_the_api_and_the_stages_load_no_large_library_that_they_may_never_need():
    modules = "sys, memstream.recall.http.app, memstream.topologies.stages"
    program = f"import {modules}; print(sorted({{'mcp', 'networkx', 'openai'}} & sys.modules.keys()))"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "[]\n"
