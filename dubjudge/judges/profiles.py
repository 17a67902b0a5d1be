"""Profiles: how much each kind of fault matters in one style of dubbing."""

import os
import tomllib
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any, NamedTuple

from dubjudge.core.errors import InputError
from dubjudge.core.findings import SEVERITIES, Finding, Severity
from dubjudge.core.kinds import DIMENSIONS, KINDS, Dimension
from dubjudge.core.verdict import Status

BUILTIN_FOLDER = Path(__file__).parent / "builtin_profiles"
BUILTIN_NAMES = ("dub", "voice-clone", "voice-over", "game")
MAX_WEIGHT = 10
MAX_LIMIT = 3600
# Far above any real profile; it stops a recording given by mistake from being read whole.
MAX_PROFILE_BYTES = 100_000


class Bounds(NamedTuple):
    """The range that a measured severity is moved into."""

    at_least: Severity = "minor"
    at_most: Severity = "critical"
    ignore_below: Severity = "minor"  # as measured


@dataclass(frozen=True)
class ProgrammeLimits:
    """The thresholds of an audit. docs/reference/profiles.md says what each one means."""

    # ITU-R BT.1359's limits of acceptable sync.
    max_early_s: float = 0.09
    max_late_s: float = 0.185
    max_drift_s: float = 0.125
    # Professional dubs average 0.66.
    min_overlap: float = 0.5
    max_level_jump_db: float = 6.0
    min_uncued_s: float = 0.5
    # The original voice is allowed at least this far under the dub's, in single lines too.
    min_duck_db: float = MAX_LIMIT
    loudness: str | None = None


@dataclass(frozen=True)
class Profile:
    """Turns a judge's measured severities into a status. Build one with `load_profile`."""

    name: str
    # None for a kind that is ignored. Kinds that are absent keep their measured severity.
    bounds: Mapping[str, Bounds | None] = field(default_factory=dict, hash=False)
    weights: Mapping[str, float] = field(default_factory=dict, hash=False)
    programme: ProgrammeLimits = field(default_factory=ProgrammeLimits)
    # Whether a line has a slot to fill. If not, its pace need only be natural.
    to_picture: bool = True

    def severity(self, kind: str, measured: Severity) -> Severity | None:
        """The severity to report for a fault, or None if this profile ignores its kind."""
        bounds = self.bounds.get(kind, Bounds())
        if bounds is None or SEVERITIES.index(measured) < SEVERITIES.index(bounds.ignore_below):
            return None
        raised = max(measured, bounds.at_least, key=SEVERITIES.index)
        return min(raised, bounds.at_most, key=SEVERITIES.index)

    def status(self, findings: Iterable[Finding]) -> Status:
        """The status of a dub whose findings already carry this profile's severities."""
        severities = {finding.severity for finding in findings}
        if "critical" in severities:
            return "fail"
        return "review" if "major" in severities else "pass"

    def weight(self, dimension: Dimension) -> float:
        """How much more or less than usual the dimension counts in the overall verdict."""
        return self.weights.get(dimension, 1.0)


def load_profile(name_or_path: str | os.PathLike[str]) -> Profile:
    """Load a built-in profile by its name, or a TOML file by its path."""
    if not isinstance(name_or_path, str | os.PathLike):
        given = type(name_or_path).__name__
        raise InputError(f"profile must be a name or the path of a TOML file, not {given}.")
    return _load(name_or_path, folder=Path(), extended_by=())


def _load(source: str | os.PathLike[str], folder: Path, extended_by: tuple[str, ...]) -> Profile:
    if isinstance(source, str) and source in BUILTIN_NAMES:
        name, path = source, BUILTIN_FOLDER / f"{source}.toml"
    else:
        path = folder / source
        name = path.name  # keeps its suffix, so a signature tells dub.toml from the built-in
    table = _read_toml(path)
    try:
        if os.path.realpath(path) in extended_by:
            raise InputError("it extends itself.")
        for key in table:
            _require_known(
                key, ("extends", "to_picture", "findings", "weights", "programme"), "key"
            )
        base = _load_base(table.get("extends"), path, extended_by)
        to_picture = table.get("to_picture", base.to_picture)
        if not isinstance(to_picture, bool):
            raise InputError(f"to_picture must be true or false, not {to_picture!r}.")
        bounds = {k: _parse_rule(k, rule) for k, rule in _section(table, "findings").items()}
        weights = {k: _parse_weight(k, value) for k, value in _section(table, "weights").items()}
        limits = {k: _parse_limit(k, value) for k, value in _section(table, "programme").items()}
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    programme = replace(base.programme, **limits)
    return Profile(
        name, {**base.bounds, **bounds}, {**base.weights, **weights}, programme, to_picture
    )


def _load_base(extends: object, path: Path, extended_by: tuple[str, ...]) -> Profile:
    if extends is None:
        return Profile("none")
    if not isinstance(extends, str):
        raise InputError('extends must be a name or a path, such as "dub".')
    return _load(extends, path.parent, (*extended_by, os.path.realpath(path)))


def _read_toml(path: Path) -> dict[str, object]:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_PROFILE_BYTES + 1)
    except (FileNotFoundError, IsADirectoryError, ValueError):
        raise InputError(
            f"No profile {str(path)!r}. Use {', '.join(BUILTIN_NAMES)} or the path of a TOML file."
        ) from None
    except OSError as error:
        raise InputError(f"{path}: cannot read the profile: {error.strerror}.") from None
    if len(content) > MAX_PROFILE_BYTES:
        raise InputError(f"{path}: a profile is at most {MAX_PROFILE_BYTES // 1000} kB of TOML.")
    try:
        return tomllib.loads(content.decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise InputError(f"{path}: a profile must be UTF-8 text.") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: not valid TOML: {error}.") from None


def _section(table: Mapping[str, object], key: str) -> Mapping[str, object]:
    section = table.get(key, {})
    if not isinstance(section, dict):
        raise InputError(f"{key} must be a table, headed [{key}].")
    return section


def _parse_rule(kind: str, rule: object) -> Bounds | None:
    _require_known(kind, KINDS, "kind of finding")
    bounds: Bounds | None
    if isinstance(rule, dict):
        for key, severity in rule.items():
            _require_known(key, Bounds._fields, f"{kind} key")
            _require_known(severity, SEVERITIES, f"{kind} severity")
        bounds = Bounds(**rule)
        if SEVERITIES.index(bounds.at_least) > SEVERITIES.index(bounds.at_most):
            raise InputError(f"{kind} has at_least above at_most.")
    else:
        _require_known(rule, ("ignore", *SEVERITIES), f"{kind} severity")
        bounds = next((Bounds(fixed, fixed) for fixed in SEVERITIES if fixed == rule), None)
    if KINDS[kind].is_gate and (bounds is None or bounds.at_most != "critical"):
        raise InputError(f"content is a gate: a critical {kind} finding cannot be lowered.")
    return bounds


def _parse_weight(dimension: str, weight: object) -> float:
    _require_known(dimension, DIMENSIONS, "dimension")
    if isinstance(weight, bool) or not isinstance(weight, int | float):
        raise InputError(f"the weight of {dimension} must be a number, not {weight!r}.")
    if not 0 <= weight <= MAX_WEIGHT:
        raise InputError(f"the weight of {dimension} must be 0 to {MAX_WEIGHT}, not {weight}.")
    if dimension == "content" and weight == 0:
        raise InputError("content is a gate: its weight cannot be 0.")
    return float(weight)


def _parse_limit(name: str, limit: object) -> Any:
    _require_known(name, [each.name for each in fields(ProgrammeLimits)], "programme key")
    if name == "loudness":
        if not isinstance(limit, str):
            raise InputError(f'loudness must name a spec, such as "ebu-r128", not {limit!r}.')
        return limit
    most = 1 if name == "min_overlap" else MAX_LIMIT
    if isinstance(limit, bool) or not isinstance(limit, int | float) or not 0 <= limit <= most:
        raise InputError(f"{name} must be a number from 0 to {most}, not {limit!r}.")
    return float(limit)


def _require_known(value: object, known: Collection[str], what: str) -> None:
    if isinstance(value, str) and value in known:
        return
    close = get_close_matches(str(value).lower(), known, n=1)
    hint = f"Did you mean {close[0]!r}?" if close else f"Use one of {', '.join(known)}."
    raise InputError(f"unknown {what} {value!r}. {hint}")
