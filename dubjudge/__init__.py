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
    "AuditProgress",
    "Benchmark",
    "CalibrationReport",
    "Decision",
    "DubjudgeError",
    "Finding",
    "InputError",
    "ModelError",
    "OmniJudge",
    "Preference",
    "Ranking",
    "Rating",
    "RowError",
    "RubricBenchmark",
    "ScriptLine",
    "TakeChoice",
    "Verdict",
    "audit",
    "audit_season",
    "batch",
    "bench",
    "best_take",
    "calibrate",
    "check",
    "check_script",
    "compare",
    "decide",
    "export",
    "import_answers",
    "open_run",
    "rank",
    "rate",
    "rate_dialogue",
    "rate_naturalness",
    "rate_quality",
    "rate_roleplay",
    "show",
]

if _typing.TYPE_CHECKING:
    from dubjudge.api.bench import bench
    from dubjudge.api.calibrate import calibrate
    from dubjudge.api.lines import check, compare, show
    from dubjudge.api.programme import audit, audit_season
    from dubjudge.api.rank import rank
    from dubjudge.api.ratings import (
        rate,
        rate_dialogue,
        rate_naturalness,
        rate_quality,
        rate_roleplay,
    )
    from dubjudge.api.rows import batch
    from dubjudge.api.runs import decide, export, import_answers, open_run
    from dubjudge.api.script import check_script
    from dubjudge.api.takes import best_take
    from dubjudge.calibration.validation import CalibrationReport
    from dubjudge.core.audit import Audit, Decision, ScriptLine
    from dubjudge.core.choice import TakeChoice
    from dubjudge.core.errors import DubjudgeError, InputError, ModelError
    from dubjudge.core.findings import Finding
    from dubjudge.core.ratings import Preference, Rating
    from dubjudge.core.verdict import Assessment, RowError, Verdict
    from dubjudge.evaluation.figures import Benchmark, RubricBenchmark
    from dubjudge.judges.acoustic.judge import AcousticJudge
    from dubjudge.judges.omni.judge import OmniJudge
    from dubjudge.programme.lines import AuditProgress
    from dubjudge.ranking.figures import Ranking
else:
    # Importing any subpackage runs this file, so each name is loaded only when it is first used.
    _HOMES = {
        "AcousticJudge": "judges.acoustic.judge",
        "Assessment": "core.verdict",
        "Audit": "core.audit",
        "AuditProgress": "programme.lines",
        "Benchmark": "evaluation.figures",
        "CalibrationReport": "calibration.validation",
        "Decision": "core.audit",
        "DubjudgeError": "core.errors",
        "Finding": "core.findings",
        "InputError": "core.errors",
        "ModelError": "core.errors",
        "OmniJudge": "judges.omni.judge",
        "Preference": "core.ratings",
        "Ranking": "ranking.figures",
        "Rating": "core.ratings",
        "RowError": "core.verdict",
        "RubricBenchmark": "evaluation.figures",
        "ScriptLine": "core.audit",
        "TakeChoice": "core.choice",
        "Verdict": "core.verdict",
        "audit": "api.programme",
        "audit_season": "api.programme",
        "batch": "api.rows",
        "bench": "api.bench",
        "best_take": "api.takes",
        "calibrate": "api.calibrate",
        "check": "api.lines",
        "check_script": "api.script",
        "compare": "api.lines",
        "decide": "api.runs",
        "export": "api.runs",
        "import_answers": "api.runs",
        "open_run": "api.runs",
        "rank": "api.rank",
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
