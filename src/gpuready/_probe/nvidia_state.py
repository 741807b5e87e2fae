"""The right driver in a bad state: no unified memory, no Fabric Manager, a hang or a crash."""

import sys

from gpuready._model.finding import Finding
from gpuready._probe.files import matches, text_of
from gpuready._probe.native_programs import first_match
from gpuready._probe.nvidia_answers import TIMEOUT_VARIABLE
from gpuready._probe.nvidia_scene import DRIVER_VERSION, Scene, fault

_CUDA_UNKNOWN = 999
_LOG = "sudo dmesg | grep -E 'NVRM|Xid'"
_START_FABRIC_MANAGER = "sudo systemctl enable --now nvidia-fabricmanager"
_FABRIC_MANAGER = "nv-fabricmanager"


def unified_memory(scene: Scene) -> Finding | None:
    """CUDA needs nvidia_uvm and NVML does not, which is why nvidia-smi looks well."""
    only_cuda = scene.compute.error == _CUDA_UNKNOWN and scene.management.devices
    if not only_cuda or scene.in_wsl or sys.platform != "linux":
        return None
    evidence = [f"{scene.management.source} lists the GPU.", *scene.complaints]
    where = "On the host, and then restart the container: " if scene.in_container else ""
    load = "sudo nvidia-modprobe -u -c 0"  # makes the device file too
    if scene.exists("sys/module/nvidia") and not scene.exists("sys/module/nvidia_uvm"):
        summary, advice = "The nvidia_uvm kernel module is not loaded", "Load it."
        commands = ["sudo modprobe nvidia_uvm", load]
    elif scene.exists("dev/nvidiactl") and not scene.exists("dev/nvidia-uvm"):
        summary, advice, commands = "/dev/nvidia-uvm is missing", "Make it.", [load]
    else:
        summary = "The NVIDIA driver lists the GPU, but CUDA cannot start"
        advice = (
            "This is usual after a suspend. End CUDA programs and reload nvidia_uvm, or reboot."
        )
        commands = ["sudo modprobe -r nvidia_uvm", "sudo modprobe nvidia_uvm"]
    return fault("driver-state", summary, evidence, where + advice, *commands)


def fabric_manager(scene: Scene) -> Finding | None:
    if not scene.says("SYSTEM_NOT_READY"):
        return None
    evidence = list(scene.complaints)
    # From the B200 on, and in virtual machines, the switches do not show here.
    if switches := matches(scene.root / "proc/driver/nvidia-nvswitch/devices", "*"):
        evidence.append(f"The driver lists {len(switches)} NVSwitch, which Fabric Manager sets up.")
    if scene.in_container:
        summary = "The NVIDIA driver is not ready; the host may need Fabric Manager running"
        advice = "On the host, start Fabric Manager, of the same version as the driver."
        return fault("driver-state", summary, evidence, advice, _START_FABRIC_MANAGER)
    banner = scene.ask(_FABRIC_MANAGER, "--version")
    version, running = first_match(DRIVER_VERSION, banner or ""), scene.running
    install = f"Install nvidia-fabricmanager {running or 'of the same version as the driver'}"
    commands = [_START_FABRIC_MANAGER]
    if banner is None and not switches:
        return None
    if banner is None:
        summary, advice = "Fabric Manager is not installed", f"{install}, and start it."
    elif version and running and version != running:
        summary = f"Fabric Manager is {version}, and does not start with driver {running}"
        advice = f"{install}, and start it."
    elif any(_is_fabric_manager(text_of(f)) for f in matches(scene.root / "proc", "[0-9]*/comm")):
        summary = "Fabric Manager runs, but has not set up the GPUs' links"
        advice = "Wait if the machine has just started. Otherwise its log says why."
        commands = ["sudo journalctl -u nvidia-fabricmanager"]
    else:
        summary, advice = "Fabric Manager is not running", "Start it."
    return fault("driver-state", summary, evidence, advice, *commands)


def no_answer(scene: Scene) -> Finding | None:
    silent = [answer for answer in (scene.management, scene.compute) if answer.failure]
    if not silent:
        return None
    evidence = [*scene.complaints, *(f"{a.source} is {a.library}." for a in silent if a.library)]
    log = [_LOG] if sys.platform == "linux" and not scene.in_wsl else []
    if any("in time" in (answer.failure or "") for answer in silent):
        advice = f"Reboot. If the driver is only slow to start, raise {TIMEOUT_VARIABLE}."
        return fault("driver-state", "The NVIDIA driver hangs", evidence, advice, *log)
    summary = "The NVIDIA driver crashes the program that starts it"
    advice = "Reboot. If that does not help, reinstall the driver."
    return fault("driver-state", summary, evidence, advice, *log)


def _is_fabric_manager(name: str) -> bool:
    return name.strip() == _FABRIC_MANAGER[:15]  # the kernel cuts names short
