"""Write the JSON Schemas in schemas/. Run this after changing a result type."""

import json
from pathlib import Path

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema

from dubjudge import Assessment, Audit, Preference, Rating, ScriptLine, Verdict

FOLDER = Path(__file__).resolve().parent.parent / "schemas"
TYPES: dict[str, type[BaseModel]] = {
    "verdict.schema.json": Verdict,
    "assessment.schema.json": Assessment,
    "audit.schema.json": Audit,
    "script-line.schema.json": ScriptLine,
    "rating.schema.json": Rating,
    "preference.schema.json": Preference,
}


def build_schema(result_type: type[BaseModel]) -> dict[str, object]:
    schema = result_type.model_json_schema(mode="serialization")
    # Fields with defaults are always written, so readers may rely on them.
    schema["required"] = list(schema["properties"])
    return {"$schema": GenerateJsonSchema.schema_dialect, **schema}


if __name__ == "__main__":
    for name, result_type in TYPES.items():
        text = json.dumps(build_schema(result_type), indent=2)
        (FOLDER / name).write_text(text + "\n", encoding="utf-8")
