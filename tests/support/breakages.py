"""Real environments, broken as users break them, and the truth to hold the doctor to."""

import os
import shlex
import subprocess
import sys

from uv import find_uv_bin

from support.command import environment, gpuready


def uv(*arguments):
    command = [find_uv_bin(), "--no-python-downloads", "--quiet", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def make_env(folder, *requirements, python=sys.executable):
    """Its files are hardlinks into uv's cache: unlink one before writing to its name."""
    uv("venv", "--no-project", "--python", python, folder)
    if requirements:
        add(folder, *requirements)
    return folder


def add(folder, *arguments):
    uv("pip", "install", "--python", folder, *arguments)


def remove(folder, *names):
    uv("pip", "uninstall", "--python", folder, *names)


def site_packages(folder):
    return next(folder.glob("lib/python*/site-packages"))


def loose_libraries(folder, requirement):
    """The folder that holds an NVIDIA wheel's libraries, outside any environment."""
    uv("pip", "install", "--python", sys.executable, "--no-deps", "--target", folder, requirement)
    (libraries,) = folder.glob("nvidia/*/lib")
    return libraries


def with_path(variables, *folders):
    """The `driver` fixture's variables, with these folders first on LD_LIBRARY_PATH."""
    entries = (*folders, variables.get("LD_LIBRARY_PATH"))
    return {**variables, "LD_LIBRARY_PATH": ":".join(str(entry) for entry in entries if entry)}


def doctor(folder, *arguments, **variables):
    return gpuready("doctor", "--python", folder, "--json", *arguments, **variables)


def errors(result):
    return [each["cause"] for each in result.json["findings"] if each["severity"] == "error"]


def really(folder, code, **variables):
    """What happens when the framework runs: the finished process."""
    env = environment(PYTHONDONTWRITEBYTECODE=None, **variables)
    command = [folder / "bin/python", "-c", code]
    return subprocess.run(command, env=env, capture_output=True, text=True, timeout=600)


def carry_out(finding, **variables):
    """Runs a fix's commands, and gives the variables as they leave them."""
    for line in finding["fix"]["commands"]:
        first, *words = shlex.split(line)
        if first == "unset":
            variables[words[0]] = None
        elif first == "export":
            variables.update([words[0].split("=", 1)])
        else:
            done = subprocess.run([first, *words], capture_output=True, text=True)
            assert done.returncode == 0, done.stderr
    return variables


def assert_agrees_with_maps(folder, framework, code, **variables):
    """After `code`, each mapped library is the file that the probe named. Gives how many."""
    done = really(folder, f"{code}\nprint(open('/proc/self/maps').read())", **variables)
    assert done.returncode == 0, done.stderr
    fields = (line.split(None, 5) for line in done.stdout.splitlines())
    mapped = {row[5] for row in fields if len(row) == 6 and row[5][0] == "/" and ".so" in row[5]}
    # The public probe masks the user's name, which pytest puts in its folders.
    script = (
        "import sys; from gpuready._workflows.examine import examine; "
        "print(*(l.found.path for b in examine(sys.argv[1]).software.builds "
        "if b.framework == sys.argv[2] for c in (b, *b.extensions) for l in c.lookups if l.found), "
        "sep='\\n')"
    )
    command = [sys.executable, "-c", script, folder, framework]
    named = subprocess.check_output(command, env=environment(**variables), text=True).splitlines()
    predicted = set(map(os.path.realpath, named))
    stems = {_stem(path) for path in predicted}
    concerned = {path for path in mapped if _stem(path) in stems or "/nvidia/" in path}
    assert concerned <= predicted, sorted(concerned - predicted)
    return len(concerned)


def assert_same_from_snapshot(folder, scratch, **variables):
    snapshot = scratch / "snapshot.json"
    snapshot.write_text(gpuready("probe", "--python", folder, "--json", **variables).out)
    there = gpuready("doctor", "--from", snapshot, "--format", "markdown")
    here = gpuready("doctor", "--python", folder, "--format", "markdown", **variables)
    assert (there.status, there.out) == (here.status, here.out)


def _stem(path):
    name = os.path.basename(path)
    # Many packages have an extension module called _C or the like.
    return name.partition(".so")[0] if name.startswith("lib") else path
