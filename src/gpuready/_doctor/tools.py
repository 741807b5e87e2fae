"""Rules about the parts of the CUDA toolkit that a framework compiles with as it runs."""

from collections.abc import Iterator

from gpuready._compat.driver import newest_cuda
from gpuready._doctor.remedies import installing
from gpuready._doctor.rule import Case, Observation
from gpuready._doctor.toolkit_choice import cuda_toolkits, unreachable_gpus
from gpuready._doctor.wording import listed
from gpuready._model.bounds import name_and_bounds
from gpuready._model.finding import Finding, Fix
from gpuready._model.versions import numbers


def tools_are_found(case: Case) -> Iterator[Observation]:
    """The ptxas, libdevice or headers that the framework compiles with are there."""
    for build in case.software.builds:
        lacking = [tool for tool in build.tools if not tool.path]
        if not lacking or (build.gpu_by_default and not case.gpu_expected):
            continue
        fatal = case.gpu_expected and any(tool.need != "feature" for tool in lacking)
        wheels = [tool.wheel for tool in lacking if tool.wheel]
        fix: Fix
        if len(wheels) == len(lacking):
            fix = installing(case, "Install NVIDIA's wheel.", wheels)
        else:
            fix = case.replan(build)
        finding = Finding(
            "toolkit-missing",
            "error" if fatal else "warning",
            f"{build.subject} cannot find {listed(tool.name for tool in lacking)}",
            (f"It is needed for {listed(tool.purpose for tool in lacking)}.",),
            fix,
        )
        topics = tuple(f"package:{name_and_bounds(wheel)[0]}" for wheel in wheels)
        yield Observation(finding, "libraries", build.framework, topics)


def ptxas_fits_driver(case: Case) -> Iterator[Observation]:
    """A ptxas that the framework takes from a system toolkit suits the driver and the GPU."""
    driver = case.target.driver
    newest = numbers(newest_cuda(driver, case.machine.os) or "") if driver else ()
    for build in case.software.builds if case.target.gpus else ():
        paths = [tool.path for tool in build.tools if tool.name == "ptxas" and tool.path]
        for toolkit in cuda_toolkits(case):
            cuda = toolkit.version or ""
            if not any(path.startswith(f"{toolkit.path}/") for path in paths):
                continue
            too_new = bool(newest) and numbers(cuda)[:1] > newest[:1]
            if too_new or any(unreachable_gpus(case, cuda)):
                unfit = "driver" if too_new else "GPU"
                finding = Finding(
                    "toolkit-mismatch",
                    "warning",
                    f"{build.subject} may use a ptxas {cuda} that does not suit this {unfit}",
                    (f"It finds {paths[0]} first.",),
                    Fix(
                        f"Take that folder off PATH, or name one of CUDA {build.cuda} with "
                        "XLA_FLAGS=--xla_gpu_cuda_data_dir=FOLDER."
                    ),
                )
                yield Observation(finding, "toolkit", build.framework)
