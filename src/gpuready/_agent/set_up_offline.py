"""Sets up gpuready from this folder, with no network, in ./gpuready-tool or the folder named.

It needs Python 3.10 or newer, but neither pip nor ensurepip.
"""

import json
import os
import subprocess
import sys


def main():  # type: () -> None
    if sys.version_info < (3, 10):
        sys.exit("gpuready needs Python 3.10 or newer. What it installs may be for an older one.")
    folder = os.path.dirname(os.path.abspath(__file__))
    with open(os.path.join(folder, "gpuready-offline.json"), "rb") as manifest:
        paths = [file["path"] for file in json.load(manifest)["files"]]
    home = os.path.abspath(sys.argv[1] if len(sys.argv) > 1 else "gpuready-tool")
    scripts = os.path.join(home, "Scripts" if os.name == "nt" else "bin")

    def wheel(name):  # type: (str) -> str
        start = "gpuready/" + name + "-"
        return os.path.join(folder, str(next(path for path in paths if path.startswith(start))))

    pip = [os.path.join(scripts, "python"), os.path.join(wheel("pip"), "pip")]
    pip += ["install", "--isolated", "--quiet", "--disable-pip-version-check", "--force-reinstall"]
    for command in (
        [sys.executable, "-m", "venv", "--without-pip", home],
        pip + ["--no-index", "--find-links", os.path.join(folder, "gpuready"), wheel("gpuready")],
    ):
        if subprocess.call(command, env=dict(os.environ, PIP_CONFIG_FILE=os.devnull)):
            sys.exit("Could not set up " + home + "; the reason is above.")
    sys.stdout.write("Ready: " + os.path.join(scripts, "gpuready") + "\n")


main()
