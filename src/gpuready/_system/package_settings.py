"""The user's pip settings, put in uv's terms. uv reads its own, and those come first."""

import configparser
import math
import os
import ssl
import sys
from pathlib import Path

import msgspec
import platformdirs

from gpuready._model.errors import UsageError
from gpuready._system.conda import MIRROR_VARIABLE
from gpuready._system.uv import run_uv

_UV_INDEX_VARIABLES = ("UV_DEFAULT_INDEX", "UV_INDEX", "UV_INDEX_URL", "UV_EXTRA_INDEX_URL")
_UV_LOCAL_VARIABLES = ("UV_NO_CACHE", "UV_LINK_MODE", "UV_CONCURRENT_", "UV_LOCK_TIMEOUT")


class PackageSettings(msgspec.Struct, frozen=True):
    """When `offline`, no index or page may be named beside those in `index_options`."""

    env: dict[str, str]
    index_options: tuple[str, ...]
    offline: bool = False


def offline_settings(wheels_page: Path, channel: Path) -> PackageSettings:
    """Of the user's settings for uv, only those about its work on this machine's disks remain."""
    env = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("UV_") or name.startswith(_UV_LOCAL_VARIABLES)
    }
    if "UV_NO_CACHE" not in env and (cache := run_uv("cache", "dir").stdout.strip()):
        env["UV_CACHE_DIR"] = cache  # a configuration file may have moved it
    env |= {"UV_OFFLINE": "1", "UV_NO_CONFIG": "1", MIRROR_VARIABLE: channel.as_uri()}
    options = ("--no-index", f"--find-links={wheels_page.as_uri()}")
    return PackageSettings(env, options, offline=True)


def package_settings() -> PackageSettings:
    pip = _pip_settings()
    env = dict(os.environ)
    certificate = pip.get("cert") or env.get("REQUESTS_CA_BUNDLE") or env.get("CURL_CA_BUNDLE")
    for variable, value in (
        ("SSL_CERT_FILE", certificate and os.path.expanduser(certificate)),
        ("SSL_CLIENT_CERT", os.path.expanduser(pip.get("client-cert", ""))),
        ("HTTPS_PROXY", pip.get("proxy")),
        ("HTTP_PROXY", pip.get("proxy")),
        ("UV_INSECURE_HOST", " ".join(pip.get("trusted-host", "").split())),
        ("UV_HTTP_TIMEOUT", _whole_seconds(pip.get("timeout") or pip.get("default-timeout"))),
        # pip trusts the system's store, where companies put their own authority.
        ("UV_SYSTEM_CERTS", "1" if _has_system_certificates() else None),
    ):
        if value and variable not in env and variable.lower() not in env:
            env[variable] = value
    options = [f"--find-links={place}" for place in _find_links(pip)]
    if pip.get("no-index", "").lower() in ("1", "true", "yes", "on"):
        options.append("--no-index")
    default, extra = pip.get("index-url"), pip.get("extra-index-url", "").split()
    if (default or extra) and not _uv_has_indexes():
        if default:
            env["UV_DEFAULT_INDEX"] = default
        if extra:
            env["UV_INDEX"] = " ".join(extra)
            # pip takes the best version from any index; uv would stop at the first index.
            env.setdefault("UV_INDEX_STRATEGY", "unsafe-best-match")
    return PackageSettings(env, tuple(options))


def _pip_settings() -> dict[str, str]:
    """As pip's docs order them: [install] over [global], later files over earlier, then PIP_*."""
    parser = configparser.RawConfigParser()
    parser.optionxform = _option_name  # type: ignore[method-assign, assignment]
    for file in _pip_files():
        try:
            parser.read(file, encoding="utf-8-sig")
        except (configparser.Error, UnicodeError) as error:
            # The parser's own message quotes lines, which may hold a password.
            problem = f"It is not an INI file in UTF-8 ({type(error).__name__})."
            raise UsageError("usage", f"pip's settings in {file} cannot be read", problem) from None
    settings: dict[str, str] = {}
    for section in filter(parser.has_section, ("global", "install")):
        settings.update(parser.items(section))
    for name, value in os.environ.items():
        if name.startswith("PIP_") and value:
            settings[_option_name(name.removeprefix("PIP_"))] = value
    return settings


def _option_name(name: str) -> str:
    return name.lower().replace("_", "-").removeprefix("--")


def _pip_files() -> list[str]:
    named = os.environ.get("PIP_CONFIG_FILE", "")
    if named == os.devnull:
        return []
    windows = sys.platform == "win32"
    folders = platformdirs.site_config_dir("pip", False, multipath=True).split(os.pathsep)
    folders += [] if windows else ["/etc"]
    if not os.path.exists(named):
        folders.append(os.path.expanduser("~/pip" if windows else "~/.pip"))
        folders.append(os.path.expanduser("~/.config/pip") if sys.platform == "darwin" else "")
        folders.append(platformdirs.user_config_dir("pip", False, roaming=True))
    name = "pip.ini" if windows else "pip.conf"
    return [*(os.path.join(folder, name) for folder in (*folders, sys.prefix) if folder), named]


def _find_links(pip: dict[str, str]) -> list[str]:
    """pip skips a folder that is gone; uv would stop."""
    places = [os.path.expanduser(place) for place in pip.get("find-links", "").split()]
    # An option on uv's command line would hide its variable.
    places += os.environ.get("UV_FIND_LINKS", "").split(",") if places else []
    return [
        place if "://" in place else str(Path(place).absolute())
        for place in places
        if "://" in place or os.path.exists(place)
    ]


def _uv_has_indexes() -> bool:
    if any(os.environ.get(variable) for variable in _UV_INDEX_VARIABLES):
        return True
    # uv alone knows which of its configuration files apply, so compare with and without them.
    show = ("pip", "compile", "-", "-q", "--no-header", "--emit-index-url", "-p", sys.executable)
    return run_uv(*show).stdout != run_uv(*show, "--no-config").stdout


def _has_system_certificates() -> bool:
    return sys.platform != "linux" or ssl.get_default_verify_paths().cafile is not None


def _whole_seconds(text: str | None) -> str | None:
    try:
        return str(math.ceil(float(text or "")))
    except ValueError:
        return None
