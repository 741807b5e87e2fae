"""Findings about a variable such as CUDA_VISIBLE_DEVICES."""

import re
from collections.abc import Mapping, Sequence

from gpuready._model.finding import Finding, Fix, command
from gpuready._probe.visibility import visible_positions

ASK_SLURM = Fix("Ask Slurm for a GPU, with --gres=gpu:1.", ("srun --gres=gpu:1 --pty bash",))


def mask_findings(
    variable: str, mask: str, uuids: Sequence[str | None], environ: Mapping[str, str]
) -> list[Finding]:
    """An error where it hides every GPU, and a warning where a slip hides some that it names."""
    visible = visible_positions(mask, uuids)
    tidy = ",".join(dict.fromkeys(re.findall(r"[\w-]+", mask)))
    meant = visible_positions(tidy, uuids)
    evidence = [f"It is set to {mask!r}."]
    if len(meant) > len(visible):
        evidence.append("It must be a list with commas, and without quotes, brackets or repeats.")
        fix = Fix("Write it plainly.", (command("export", f"{variable}={tidy}"),))
        if visible:
            summary = f"{variable} hides a GPU that it names"
            return [Finding("gpu-hidden", "warning", summary, tuple(evidence), fix)]
    elif visible:
        return []
    elif job := job_without_gpu(environ):
        # Unsetting it would take GPUs that belong to other jobs.
        evidence.append(job)
        fix = ASK_SLURM
    else:
        if mask.strip() not in ("", "-1"):
            count = len(uuids)
            evidence.append(
                f"The GPUs are numbered 0 to {count - 1}."
                if count > 1
                else "The only GPU is number 0."
            )
        fix = Fix("Unset it, or name a GPU that exists.", (command("unset", variable),))
        if environ.get("SLURM_JOB_ID"):
            fix = Fix("Leave it as Slurm sets it: take the line that changes it out of the job.")
    return [Finding("gpu-hidden", "error", f"{variable} hides every GPU", tuple(evidence), fix)]


def job_without_gpu(environ: Mapping[str, str]) -> str | None:
    """The evidence, if this runs in one."""
    job = environ.get("SLURM_JOB_ID")
    given = ("SLURM_JOB_GPUS", "SLURM_STEP_GPUS", "SLURM_GPUS_ON_NODE")
    if job and not any(environ.get(name) for name in given):
        return f"This is Slurm job {job}, and none of its variables lists a GPU."
    return None
