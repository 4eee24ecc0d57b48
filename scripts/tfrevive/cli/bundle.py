"""The task that writes a bundle."""

import shlex
from dataclasses import replace

from tfrevive.cli.doctor import patient_of
from tfrevive.cli.fitness import fit_wheel
from tfrevive.cli.options import Options
from tfrevive.cli.route import asks_for_route, built_subject, chosen_route
from tfrevive.cli.wheel import distribution_of
from tfrevive.core.console import say, show, size_text
from tfrevive.core.errors import BadInput
from tfrevive.core.files import sha256_of
from tfrevive.core.folders import Cache, user_path
from tfrevive.doctor.taking import as_host
from tfrevive.mirror.bundle import check_archive_name, top_folder
from tfrevive.mirror.packages import glibc_for
from tfrevive.package.distribution import Distribution
from tfrevive.runtime.additions import read_additions
from tfrevive.runtime.ready import ready_subject
from tfrevive.workflows import bundle as workflows
from tfrevive.workflows.install import InstallOptions


def bundle(options: Options) -> None:
    if not options.to:
        raise BadInput("There is no file to write.", "Name one: --to tensorflow.tar")
    check_archive_name(file := user_path(options.to))
    packages = read_additions(options.with_ or ())
    order = InstallOptions(file, Cache.default(), options.sources, options.kernel, packages)
    by_route = asks_for_route(options) or not (options.wheel or options.target)
    if not (distribution := _by_route(options) if by_route else _from_wheel(options)):
        show(f"Would write {file}")
        return
    glibc = glibc_for(distribution.run_profile, [distribution.contents.path.name])
    toolchains = user_path(options.toolchains) if options.toolchains else None
    workflows.bundle(distribution, order, glibc, toolchains)
    show(f"{file}\n  {size_text(file.stat().st_size)}, sha256 {sha256_of(file)}")
    say("On the other machine:")
    say(f"  {shlex.join(['tar', '-xf', f'./{file.name}'])}")
    say(f"  {shlex.join(['sh', f'./{top_folder(file)}/install.sh'])} ~/tensorflow")


def _from_wheel(options: Options) -> Distribution | None:
    if options.dry:
        return None
    distribution = distribution_of(options, lambda: options.run_profile)
    patient = patient_of(options) if options.run_profile else None
    return fit_wheel(distribution, options, patient, [])


def _by_route(options: Options) -> Distribution | None:
    patient = patient_of(options)
    host = as_host(patient)
    route = chosen_route(options, patient, host)
    if options.dry:
        return None
    if route.is_ready:
        distribution = ready_subject(options.catalog, route.target, Cache.default().downloads)
    else:
        distribution = built_subject(route, options)
    return replace(distribution, run_profile=host)
