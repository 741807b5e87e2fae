"""AMD's GPUs, from the kernel's compute driver (KFD)."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from msgspec.structs import replace

from gpuready._catalog.gpu_models import is_integrated_gfx
from gpuready._model.finding import Finding
from gpuready._model.snapshot import Gpu
from gpuready._probe.files import matches, text_of
from gpuready._probe.masks import mask_findings
from gpuready._probe.pci import AMD, gpu_with_pci_id, pci_cards
from gpuready._probe.visibility import visible_positions


def probe_amd(root: Path, environ: Mapping[str, str]) -> tuple[list[Gpu], list[Finding]]:
    nodes = list(_kfd_nodes(root))
    # Servers and old desktops have AMD display chips that no framework ever ran on.
    cards = [] if nodes else [card for card in pci_cards(AMD, root) if card.gpu.gfx]
    if not nodes and not cards:
        return [], []
    from gpuready._probe import amd_faults  # most machines are spared the import

    if not nodes:
        return [card.gpu for card in cards], [amd_faults.unlisted(cards, root, environ)]
    minors = [properties.get("drm_render_minor") for _, properties in nodes]
    faults = amd_faults.no_access(minors, root, environ), amd_faults.bad_override(environ)
    findings = list(filter(None, faults))
    # ROCr's mask applies first; HIP then numbers what is left, and takes CUDA's variable too.
    visible = list(range(len(nodes)))
    hip = "HIP_VISIBLE_DEVICES" if "HIP_VISIBLE_DEVICES" in environ else "CUDA_VISIBLE_DEVICES"
    for variable in ("ROCR_VISIBLE_DEVICES", hip):
        uuids = [f"GPU-{nodes[i][1].get('unique_id', 0):016x}" for i in visible]
        if visible and variable in environ:
            findings += mask_findings(variable, environ[variable], uuids, environ)
        visible = [visible[i] for i in visible_positions(environ.get(variable), uuids)]
    return [replace(gpu, visible=i in visible) for i, (gpu, _) in enumerate(nodes)], findings


def _kfd_nodes(root: Path) -> Iterator[tuple[Gpu, dict[str, int]]]:
    nodes = matches(root / "sys/class/kfd/kfd/topology/nodes", "[0-9]*")
    for node in sorted(nodes, key=lambda path: int(path.name)):
        pairs = re.findall(r"^(\w+) (\d+)$", text_of(node / "properties"), re.MULTILINE)
        properties = {name: int(value) for name, value in pairs}
        if target := properties.get("gfx_target_version"):  # 0 on CPU nodes
            gfx = f"gfx{target // 10000}{target // 100 % 100:x}{target % 100:x}"
            gpu = gpu_with_pci_id(AMD, properties.get("device_id", 0))
            yield replace(gpu, gfx=gfx, integrated=is_integrated_gfx(gfx), source="KFD"), properties
