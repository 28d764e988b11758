# Runs pip, which the first argument names as a module or by its path. To build a source package, pip starts itself
# again with the URLs of its sources as options. This takes those out: the child has them in its environment.
import sys

sys.path = [folder for folder in sys.path if folder]

import os
import runpy
import subprocess

SOURCES = (os.environ.get("PIP_INDEX_URL", "") + " " + os.environ.get("PIP_FIND_LINKS", "")).split()


class Popen(subprocess.Popen):
    def __init__(self, args, *more, **named):
        if isinstance(args, list) and any(arg in SOURCES for arg in args):
            kept = []
            for arg in args[2:] if args[1] == "-m" else args[1:]:
                if arg in SOURCES:
                    kept.pop()  # Its option.
                else:
                    kept.append(arg)
            args = [args[0], "-c", os.environ["TFSYSTEM_PIP"]] + kept
        super().__init__(args, *more, **named)


subprocess.Popen = Popen
del sys.argv[0]
if sys.argv[0] == "pip":
    runpy.run_module("pip", run_name="__main__", alter_sys=True)
else:
    runpy.run_path(sys.argv[0], run_name="__main__")
