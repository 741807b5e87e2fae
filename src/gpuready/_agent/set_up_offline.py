"""Sets up gpuready from this folder, with no network, in ./gpuready-tool or the folder named.

It needs Python 3.10 or newer, but neither pip nor ensurepip.
"""

import glob
import os
import subprocess
import sys


def main():  # type: () -> None
    if sys.version_info < (3, 10):
        sys.exit("gpuready needs Python 3.10 or newer. What it installs may be for an older one.")
    wheels = os.path.join(os.path.dirname(os.path.abspath(__file__)), "gpuready")
    home = os.path.abspath(sys.argv[1] if len(sys.argv) > 1 else "gpuready-tool")
    scripts = os.path.join(home, "Scripts" if os.name == "nt" else "bin")

    def newest(name):  # type: (str) -> str
        found = glob.glob(os.path.join(glob.escape(wheels), name + "-[0-9]*.whl"))
        return max(found, key=os.path.getmtime) if found else sys.exit(wheels + " lacks " + name)

    pip = [os.path.join(scripts, "python"), os.path.join(newest("pip"), "pip")]
    pip += ["install", "--isolated", "--quiet", "--disable-pip-version-check", "--force-reinstall"]
    for command in (
        [sys.executable, "-m", "venv", "--without-pip", home],
        pip + ["--no-index", "--find-links", wheels, newest("gpuready")],
    ):
        if subprocess.call(command, env=dict(os.environ, PIP_CONFIG_FILE=os.devnull)):
            sys.exit("Could not set up " + home + "; the reason is above.")
    sys.stdout.write("Ready: " + os.path.join(scripts, "gpuready") + "\n")


main()
