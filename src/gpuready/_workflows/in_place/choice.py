"""Asks the planner for the builds that are nearest to the installed ones."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace
from packaging.requirements import Requirement

from gpuready._catalog.load import frameworks
from gpuready._compat.constraints import Target
from gpuready._compat.gpus import unmasked
from gpuready._installed.requirements import asks_for, requirements_of
from gpuready._model.bounds import both, overlap
from gpuready._model.finding import Finding, Fix, errors_in, ordered
from gpuready._model.plan import Build, Wanted
from gpuready._model.versions import minor, numbers, release
from gpuready._plan.candidates import candidates
from gpuready._plan.supply import Supply
from gpuready._plan.target import choose_target
from gpuready._workflows.in_place.goal import Goal
from gpuready._workflows.in_place.job import Job, State
from gpuready._workflows.plan import Choice, Situation, choose


def situation_for(job: Job, state: State, goal: Goal) -> Situation:
    """The machine's own faults are not the planner's to refuse for: `fix` goes on without them."""
    machine = job.situation.machine
    wanted = tuple(_with_companions(each, state) for each in goal.planned)
    python = minor(state.python.version)
    request = replace(goal.request, wanted=wanted, python=python, cpu=job.cpu)
    machine = replace(machine, gpus=unmasked(machine.gpus), findings=(), python=state.python)
    return replace(job.situation, machine=machine, request=request)


def nearest_choice(state: State, situation: Situation, supply: Supply) -> Choice:
    request = situation.request
    target, _ = choose_target(situation.machine, cpu=request.cpu)
    pythons = [minor(state.python.version)]

    def fits(wanted: Wanted, supply: Supply) -> bool:
        return any(each.fits(pythons) for each in candidates(wanted, target, supply))

    def chosen(wanted: list[Wanted], supply: Supply) -> Choice:
        planned = replace(situation, request=replace(request, wanted=tuple(wanted)))
        return choose(planned, supply)

    # Frameworks that stay as they are have a say in the libraries that the others bring.
    staying, held = [], supply
    for wanted, narrow in _staying(state, request.wanted, target, supply):
        if fits(wanted, narrow):
            staying.append(wanted)
            held = replace(held, only=held.only | narrow.only)
    named = {Requirement(each).name for each in request.others}
    bounded, reasons = [], []
    for wanted in request.wanted:
        wanted, why = _within_bounds(wanted, state, named, supply)
        bounded.append(wanted)
        reasons += why
    nearest, near = [], held
    for wanted in bounded:
        options = _by_nearness(wanted, state, near)
        wanted, near = next((each for each in options if fits(*each)), (wanted, near))
        nearest.append(wanted)
    choice = chosen([*staying, *nearest], near)
    if not choice.plan.builds and (nearest, near) != (bounded, held):
        choice = chosen([*staying, *bounded], held)
    plan, names = choice.plan, {wanted.framework for wanted in request.wanted}
    findings = [f for f in plan.findings if not f.summary.startswith("The plan is for")]
    if reasons and not plan.builds and chosen([*staying, *request.wanted], held).plan.builds:
        findings = [*reasons, *(f for f in findings if f not in errors_in(findings))]
    builds = tuple(
        build if _goes_back(build, state) else replace(build, passed_over=())
        for build in plan.builds
        if build.framework in names
    )
    if not (target.gpus or request.cpu):
        findings = list(ordered((*_losing_the_gpu(builds, state), *findings)))
        builds = () if errors_in(findings) else builds
    plan = replace(plan, builds=builds, findings=tuple(findings))
    return replace(choice, decision=replace(choice.decision, plan=plan))


def _losing_the_gpu(builds: Sequence[Build], state: State) -> Iterator[Finding]:
    """On a login node, the environment is for GPUs that are not in sight."""
    for build in builds:
        installed = state.builds.get(build.framework)
        if installed and (installed.cuda or installed.rocm) and build.accelerator == "cpu":
            yield Finding(
                "no-gpu",
                "warning" if installed.gpu_by_default else "error",
                f"{installed.subject} is a GPU build, and with no GPU here a CPU build replaces it",
                fix=Fix("Name the GPU that it is for with --gpu, or pass --cpu."),
            )


def _goes_back(build: Build, state: State) -> bool:
    """Only then do newer releases need explaining."""
    installed = state.builds.get(build.framework)
    return installed is None or numbers(build.version) < numbers(installed.version)


def _with_companions(wanted: Wanted, state: State) -> Wanted:
    """Those that are installed have to move with it."""
    names = (n for n in frameworks()[wanted.framework].companions if n in state.python.packages)
    return replace(wanted, companions=dict.fromkeys(names, "") | wanted.companions)


def _staying(
    state: State, planned: tuple[Wanted, ...], target: Target, supply: Supply
) -> Iterator[tuple[Wanted, Supply]]:
    for name, build in state.builds.items():
        if all(wanted.framework != name for wanted in planned):
            entry = state.entry(build)
            if entry and entry.cuda and target.gpus:
                yield Wanted(name), replace(supply, only={name: (entry,)})


def _by_nearness(wanted: Wanted, state: State, supply: Supply) -> Iterator[tuple[Wanted, Supply]]:
    """The installed build itself, then any build of its release."""
    if build := state.builds.get(wanted.framework):
        if entry := state.entry(build):
            yield wanted, replace(supply, only={**supply.only, wanted.framework: (entry,)})
        yield (
            replace(wanted, specifier=both(wanted.specifier, f"=={release(build.version) or 0}")),
            supply,
        )


def _within_bounds(
    wanted: Wanted, state: State, named: set[str], supply: Supply
) -> tuple[Wanted, list[Finding]]:
    """Held to what other installed packages accept, with findings for when that is too little."""
    framework, build = frameworks()[wanted.framework], state.builds.get(wanted.framework)
    if build is None:
        return wanted, []
    specifier, reasons = wanted.specifier, []
    moving = {*framework.distributions, *framework.companions, *named}
    for name, user in state.site.distributions.items():
        if name in moving or not asks_for(user, build.distributions, state.site):
            continue
        for asked in requirements_of(user, state.site):
            have = state.python.packages.get(asked.name)
            # A bound that is broken already, or that names one build, cannot steer the choice.
            steers = asked.name in build.distributions[:2] and "+" not in str(asked.specifier)
            if steers and have and asked.specifier and asked.specifier.contains(have, True):
                specifier = both(specifier, str(asked.specifier))
                summary = f"{name} {user.version} accepts no {framework.title} that would do"
                fix = Fix(f"Name {name} too, so that it may change, or use --env for a new one.")
                evidence = (f"It needs {asked.name}{asked.specifier}.",)
                reasons.append(Finding("package-conflict", "error", summary, evidence, fix))
    if any(why.cause == "index-unreachable" for why in supply.lost.values()):
        # An index that is down today is no reason to lose a release, unless an older was asked for.
        floor = f">={release(build.version) or 0}"
        specifier = both(specifier, floor) if overlap(wanted.specifier, floor) else specifier
    return replace(wanted, specifier=specifier), reasons
