"""The result in a ROOT file of release 0.1.0, as the fields of a saved result.

That release stored what `--json` printed. So the kind is told from the keys, intervals are rebuilt from their pieces,
and the covariance comes from its histogram. The model's name, unit and size were not stored, and stay unknown.
"""

import re
from typing import Any

import numpy as np

from hepsearch_root.errors import InputError

Fields = dict[str, Any]
Covariance = tuple[tuple[str, ...], np.ndarray]

KIND_BY_KEY = {
    "sensitivity": "search",
    "fit": "fit",
    "cls": "limit",
    "expected_z": "significance",
    "integration": "bayes",
    "looks": "looks",
    "pointwise": "bayes_limit",
    "p_values": "compare",
    "sharp": "belt",
    "p0_p1": "power",
    "verdicts": "calibrate",
    "cl_given_discovery": "coverage",
    "selections": "rank",
    "no_signal": "scan",
}
"""The first of these keys that a result has gives its kind."""

CURVES_WITH_GAPS = ("t", "power", "density", "likelihood", "matrix", "expected", "lower", "upper", "log_b01")
"""Lists of floats in which null stood for NaN."""

WARNING = (
    "This result was computed by release 0.1.0, which did not store the model's name, size or unit. The changelog "
    "lists the results that have changed since."
)


def migrated(old: Fields, covariance: Covariance) -> tuple[str, Fields]:
    """The kind of the result, and its fields."""
    kind = next((kind for key, kind in KIND_BY_KEY.items() if key in old), None)
    if kind is None:
        raise InputError("it holds no result of a command that computes one")
    try:
        return kind, _fields(kind, _with_nan(old), covariance)
    except (KeyError, TypeError, ValueError, AttributeError, StopIteration) as error:
        raise InputError(f"the result of release 0.1.0 is damaged ({type(error).__name__}: {error})") from error


def _fields(kind: str, fields: Fields, covariance: Covariance) -> Fields:
    fields["model"] = _model(fields)
    fields["provenance"] = _take_provenance(fields)
    fields["warnings"] = [*fields["warnings"], WARNING]
    _restore_intervals(fields)
    if fit := fields.get("fit"):
        names = list(fit["parameters"])
        covered, fit["covariance"] = covariance
        fit["covered"] = np.array([names.index(name) for name in covered], dtype=np.int64)
        fit["point"] = np.array([parameter["value"] for parameter in fit["parameters"].values()])
    if kind in ("significance", "limit", "bayes"):
        fields["goodness_of_fit"] = None
    if kind == "search":
        fields["failures"] = {}
        fields["levels"] = {
            "discovery_z": fields["discovery"]["threshold_z"],
            "interval_cl": fields["interval"]["cl"],
            "cl": fields["upper_limit"]["cl"],
        }
    return fields


def _with_nan(value: Any, in_curve: bool = False) -> Any:
    if isinstance(value, dict):
        return {key: _with_nan(item, key in CURVES_WITH_GAPS and isinstance(item, list)) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_nan(item, in_curve) for item in value]
    return "nan" if value is None and in_curve else value


def _model(fields: Fields) -> Fields:
    model = {"name": fields["name"], "unit": fields["unit"]} if "no_signal" in fields else {}
    for warning in fields["warnings"]:
        if found := re.match(r"Blinded: '(.*)'\. Only expected results", warning):
            model["blinded"] = found[1].split("', '")
    if fit := fields.get("fit"):
        pulled = {pull["name"] for pull in fields["diagnostics"]["pulls"]}
        spanning = [name for name in fit["parameters"] if not name.endswith("]")]
        model["pois"] = [next(iter(fit["parameters"]))]
        model["free"] = [name for name in spanning if name not in pulled]
        model["constrained"] = [name for name in spanning if name in pulled]
    return model


def _take_provenance(fields: Fields) -> Fields:
    """Its keys were in `method`, where they stay; or at the top, from where they are removed."""
    provenance: Fields = {"version": "0.1.0", "is_migrated": True}
    method = fields.get("method", {})
    for key in "version", "inputs", "notes":
        if key in fields:
            provenance[key] = fields.pop(key)
        elif key in method:
            provenance[key] = method[key]
    goodness = fields.get("diagnostics", {}).get("goodness_of_fit")
    seeds = {part.get("seed") for part in (fields, method, goodness, fields.get("integration")) if part}
    provenance["seeds"] = sorted((seeds - {None}).union(method.get("seeds") or ()))
    return provenance


def _restore_intervals(fields: Fields) -> None:
    """An interval was stored as its hull, or as null if it was empty. Most had their pieces and errors beside them."""
    if found := fields.get("interval") if "sensitivity" in fields else None:
        for name in "unconditional", "conditional", "asymptotic":
            found[name] = found[name] and _interval(found[name], found["pieces"].get(name), found["errors"].get(name))
    if posterior := fields.get("posterior"):
        posterior["central"] = _interval(posterior["central"])
    if credible := fields.get("credible"):
        for name in "central", "hpd", "likelihood", "intrinsic":
            credible[name] = _interval(credible[name], credible["pieces"].get(name), credible["errors"].get(name))
    if "sharp" in fields and fields["observed"] is not None:
        fields["interval"] = _interval(fields["interval"])
    for name, row in fields.get("interval_details", {}).items():
        if row["shape"] == "interval" and name in fields["intervals"]:
            fields["intervals"][name] = _interval(None, row["pieces"], row["errors"])


def _interval(hull: list[Any] | None, pieces: list[Any] | None = None, errors: list[Any] | None = None) -> Fields:
    return {"pieces": pieces or ([hull] if hull else []), "errors": errors or None}
