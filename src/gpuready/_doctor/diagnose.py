"""Runs the rules, and folds consequences under their causes."""

from collections.abc import Iterator

import msgspec

from gpuready._doctor import (
    builds,
    extensions,
    files,
    machine,
    missing_libraries,
    notes,
    requirements,
    toolkits,
    wrong_libraries,
)
from gpuready._doctor.rule import Case, Observation, Rule
from gpuready._doctor.stack import details_of, stack_of
from gpuready._model.diagnosis import Diagnosed, Diagnosis, RuleList
from gpuready._model.finding import ordered

# Root causes first: mending a later one does not help while an earlier one stands.
RULES: tuple[Rule, ...] = (
    machine.driver_answers,
    machine.driver_knows_gpu,
    machine.python_runs,
    files.import_finds_framework,
    requirements.one_plugin,
    files.wheels_keep_apart,
    builds.system_fits,
    files.files_are_present,
    requirements.parts_agree,
    builds.build_is_for_gpu,
    builds.kernels_fit_gpu,
    builds.driver_fits_build,
    missing_libraries.import_needs_driver,
    wrong_libraries.libraries_are_whole,
    wrong_libraries.parts_are_one_release,
    wrong_libraries.symbols_are_defined,
    wrong_libraries.libraries_are_new_enough,
    missing_libraries.libraries_are_found,
    wrong_libraries.cudnn_fits_gpu,
    requirements.numpy_fits,
    missing_libraries.tools_are_found,
    extensions.extensions_match_framework,
    extensions.extension_libraries_load,
    extensions.extension_kernels_fit_gpu,
    requirements.dependencies_are_met,
    requirements.dependents_accept_framework,
    notes.cuda_versions_differ,
    *toolkits.RULES,
    wrong_libraries.shadows_are_harmless,
    files.installed_once,
    notes.checks_could_run,
    machine.gpu_present,
    machine.framework_present,
)


def rule_id(rule: Rule) -> str:
    return rule.__name__.replace("_", "-")


def diagnose(case: Case) -> Diagnosis:
    observed = [(rule_id(rule), each) for rule in RULES for each in rule(case)]
    findings = ordered(_folded(observed))
    libraries = {
        build.framework: tuple(lookup for lookup in build.lookups if lookup.library)
        for build in case.software.builds
    }
    stack = stack_of(case, [each for _, each in observed])
    return Diagnosis(findings, stack, libraries, details_of(case))


def listed_rules() -> RuleList:
    return RuleList({rule_id(rule): (rule.__doc__ or "").partition("\n")[0] for rule in RULES})


def _folded(observed: list[tuple[str, Observation]]) -> Iterator[Diagnosed]:
    roots: list[tuple[str, Observation, list[str]]] = []
    for rule, each in observed:
        for _, root, consequences in roots:
            if _explains(root, each):
                if each.finding.severity != "info" and each.finding.summary != root.finding.summary:
                    consequences.append(each.finding.summary)
                break
        else:
            roots.append((rule, each, []))
    for rule, root, consequences in roots:
        yield Diagnosed(
            **msgspec.structs.asdict(root.finding),
            rule=rule,
            layer=root.layer,
            framework=root.framework,
            consequences=tuple(dict.fromkeys(consequences)),
        )


def _explains(root: Observation, other: Observation) -> bool:
    """An error is never hidden under a warning, nor one fault of the machine under another."""
    if root.finding.severity == "info" or (
        root.finding.severity == "warning" and other.finding.severity == "error"
    ):
        return False
    if root.spoils and root.framework == other.framework:
        return True
    return other.framework is not None and bool(set(root.topics) & set(other.topics))
