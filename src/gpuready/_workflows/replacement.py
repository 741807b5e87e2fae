"""The planner's answer for a build that only another can mend."""

from collections.abc import Sequence

from msgspec.structs import replace

from gpuready._catalog.load import frameworks
from gpuready._compat.constraints import glibc_too_new, target_of
from gpuready._model.finding import Fix, command
from gpuready._model.plan import Request, Wanted
from gpuready._model.snapshot import Snapshot
from gpuready._model.software import InstalledBuild
from gpuready._model.versions import numbers
from gpuready._plan.planner import decide

_NEW_ENVIRONMENT = ("--env", "gpu-env")


def replacement(build: InstalledBuild, machine: Snapshot, flags: Sequence[str]) -> Fix:
    """The same release where one of its builds fits, else the best one."""
    name, release = build.framework, ".".join(map(str, numbers(build.version)))
    installed = {each.title for each in build.extensions}
    companions = [each for each in frameworks()[name].companions if each in installed]
    stuck = any(glibc_too_new(build.glibc_below, target_of(machine)))
    specifiers = ("",) if stuck or not release else (f"=={release}", "")

    def install(specifier: str, *more: str) -> tuple[str]:
        words = (name + specifier, *companions, *flags, *more, *_NEW_ENVIRONMENT)
        return (command("gpuready", "install", *words),)

    if not machine.gpus and build.accelerator != "cpu":
        summary = "Let gpuready make an environment with all that it needs, for the GPU you name."
        return Fix(summary, install(specifiers[0], "--gpu", "NAME"))
    # The machine's own faults have findings of their own, and the Python is the planner's choice.
    machine = replace(machine, findings=(), python=None)
    for specifier in specifiers:
        wanted = Wanted(name, specifier, dict.fromkeys(companions, ""))
        plan = decide(machine, Request((wanted,))).plan
        if plan.builds:
            best = plan.builds[0]
            kind = {"cuda": f" with CUDA {best.cuda}", "rocm": f" with ROCm {best.rocm}"}
            title = f"{build.title} {best.version}{kind.get(best.accelerator, '')}"
            summary = f"{title} fits this machine:"
            return Fix(summary, install(specifier))
    why = command("gpuready", "plan", name, *flags)
    return Fix(f"No known build of {build.title} fits this machine. This says why:", (why,))
