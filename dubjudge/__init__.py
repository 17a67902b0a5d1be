"""Judge dubbed and translated speech against its source.

>>> verdict = dubjudge.compare("line.en.wav", "take1.es.wav", "take2.es.wav")
>>> dubjudge.show(verdict)
"""

import importlib as _importlib
import typing as _typing

__all__ = [
    "AcousticJudge",
    "Assessment",
    "Audit",
    "DubjudgeError",
    "Finding",
    "OmniJudge",
    "Preference",
    "Rating",
    "RowError",
    "TakeChoice",
    "Verdict",
    "audit",
    "audit_season",
    "batch",
    "best_take",
    "check",
    "compare",
    "rate",
    "rate_dialogue",
    "rate_naturalness",
    "rate_quality",
    "rate_roleplay",
    "show",
]

if _typing.TYPE_CHECKING:
    from dubjudge.api.lines import check, compare, show
    from dubjudge.api.programme import audit, audit_season
    from dubjudge.api.ratings import (
        rate,
        rate_dialogue,
        rate_naturalness,
        rate_quality,
        rate_roleplay,
    )
    from dubjudge.api.rows import batch
    from dubjudge.api.takes import best_take
    from dubjudge.core.audit import Audit
    from dubjudge.core.choice import TakeChoice
    from dubjudge.core.errors import DubjudgeError
    from dubjudge.core.findings import Finding
    from dubjudge.core.ratings import Preference, Rating
    from dubjudge.core.verdict import Assessment, RowError, Verdict
    from dubjudge.judges.acoustic.judge import AcousticJudge
    from dubjudge.judges.omni.judge import OmniJudge
else:
    # Importing any subpackage runs this file, so each name is loaded only when it is first used.
    _HOMES = {
        "AcousticJudge": "judges.acoustic.judge",
        "Assessment": "core.verdict",
        "Audit": "core.audit",
        "DubjudgeError": "core.errors",
        "Finding": "core.findings",
        "OmniJudge": "judges.omni.judge",
        "Preference": "core.ratings",
        "Rating": "core.ratings",
        "RowError": "core.verdict",
        "TakeChoice": "core.choice",
        "Verdict": "core.verdict",
        "audit": "api.programme",
        "audit_season": "api.season",
        "batch": "api.rows",
        "best_take": "api.takes",
        "check": "api.lines",
        "compare": "api.lines",
        "rate": "api.ratings",
        "rate_dialogue": "api.ratings",
        "rate_naturalness": "api.ratings",
        "rate_quality": "api.ratings",
        "rate_roleplay": "api.ratings",
        "show": "api.lines",
    }

    def __getattr__(name):
        if name not in _HOMES:
            raise AttributeError(f"module 'dubjudge' has no attribute {name!r}")
        return getattr(_importlib.import_module(f"dubjudge.{_HOMES[name]}"), name)

    def __dir__():
        return __all__
