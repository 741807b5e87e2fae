"""A driver that is loaded, and GPUs that this process is not given."""

from gpuready._model.finding import Finding, Fix
from gpuready._probe.device_nodes import denied_by_mode
from gpuready._probe.files import matches
from gpuready._probe.host import container_kind
from gpuready._probe.masks import ASK_SLURM, job_without_gpu
from gpuready._probe.nvidia_scene import Scene, fault

_TOOLKIT = "Install NVIDIA's container toolkit on the host, and start the container with"
_PASS_THROUGH = {
    "kubernetes": "Ask for one in the pod's limits: nvidia.com/gpu: 1.",
    "apptainer": "Start the container with --nv.",
    "podman": f"{_TOOLKIT} --device nvidia.com/gpu=all.",
    "docker": f"{_TOOLKIT} --gpus all.",
    "other": "Pass the GPU and the driver's libraries into the container.",
}


def permissions(scene: Scene) -> Finding | None:
    if scene.compute.absent:
        return None
    nodes = [scene.root / "dev/nvidiactl", scene.root / "dev/nvidia-uvm"]
    if not scene.management.devices:  # else the others are shut on purpose
        nodes += matches(scene.root / "dev", "nvidia[0-9]*")
    return denied_by_mode(nodes, "NVIDIA", scene.root)


def not_given(scene: Scene) -> Finding | None:
    """Where no GPU is listed: a job or a container without one."""
    mask = scene.environ.get("NVIDIA_VISIBLE_DEVICES")
    masked = scene.in_container and mask in ("", "none", "void")
    if scene.management.devices or not (scene.has_gpu or (masked and scene.management.works)):
        return None
    seen = list(dict.fromkeys(card.evidence for card in scene.cards))
    seen += [f"Driver {scene.running} is loaded."] if scene.running else []
    if not scene.compute.absent and (job := job_without_gpu(scene.environ)):
        summary = "This node has an NVIDIA GPU, but the job was not given it"
        return Finding("gpu-hidden", "error", summary, (job, *seen), ASK_SLURM)
    if not (kind := container_kind(scene.root)):
        return None
    advice = _PASS_THROUGH[kind]
    if scene.exists("dev/nvidiactl") and not scene.management.absent and not masked:
        # systemd takes the devices from running containers when it reloads.
        advice = f"If it had the GPU before, restart the container. Otherwise: {advice}"
    if masked:
        seen.insert(0, f"NVIDIA_VISIBLE_DEVICES is {mask!r}, which asks for no GPU.")
        advice += (
            " The variable is read when the container starts; changing it inside does nothing."
        )
    summary = "The host has an NVIDIA GPU, but this container was not given it"
    return fault("gpu-hidden", summary, seen, advice)


def notebook_without_gpu(scene: Scene) -> Finding | None:
    # Kaggle sets Colab's variable too, so it is tested first.
    for variable, product in (("KAGGLE_KERNEL_RUN_TYPE", "Kaggle"), ("COLAB_RELEASE_TAG", "Colab")):
        if variable in scene.environ:
            summary = f"This {product} runtime has no GPU switched on"
            fix = Fix("Choose a GPU accelerator in the notebook's settings.")
            return Finding("no-gpu", "error", summary, (f"{variable} is set.",), fix)
    return None
