"""The methods of stored Lorentz vectors, such as `p4.Pt()`, as expressions in their members."""

_CARTESIAN = {
    "Pt": "hypot({Px}, {Py})",
    "Eta": "{Pz} == 0 ? 0 : asinh({Pz} / {Pt})",
    "Phi": "{Pt} == 0 ? 0 : atan2({Py}, {Px})",
}
_POLAR = {"Px": "{Pt} * cos({Phi})", "Py": "{Pt} * sin({Phi})", "Pz": "{Pt} * sinh({Eta})"}
# As in ROOT, a negative mass stands for a negative square.
_WITH_ENERGY = {"M2": "sq({E}) - sq({P})", "M": "sign({M2}) * sqrt(abs({M2}))"}
_WITH_MASS = {"M2": "{M} * abs({M})", "E": "sqrt(max(sq({P}) + {M2}, 0))"}
_COMMON = {
    "P": "hypot({Pt}, {Pz})",
    "Et": "{Pt} == 0 ? 0 : {E} * {Pt} / {P}",
    "Theta": "atan2({Pt}, {Pz})",
    "Rapidity": "log(({E} + {Pz}) / ({E} - {Pz})) / 2",
}

_STORED = {
    "TLorentzVector": {"Px": "fP.fX", "Py": "fP.fY", "Pz": "fP.fZ", "E": "fE"},
    "PxPyPzE4D": {"Px": "fX", "Py": "fY", "Pz": "fZ", "E": "fT"},
    "PxPyPzM4D": {"Px": "fX", "Py": "fY", "Pz": "fZ", "M": "fM"},
    "PtEtaPhiE4D": {"Pt": "fPt", "Eta": "fEta", "Phi": "fPhi", "E": "fE"},
    "PtEtaPhiM4D": {"Pt": "fPt", "Eta": "fEta", "Phi": "fPhi", "M": "fM"},
}
"""The members of each class, which is known by this part of its name."""

_SYNONYMS = {"x": "px", "y": "py", "z": "pz", "t": "e", "energy": "e", "mass": "m", "perp": "pt"}


def method_expression(vector: str, classname: str, method: str) -> str | None:
    """What `vector.method()` stands for, if the class is a Lorentz vector or a collection of them, and has it."""
    if (kind := next((kind for kind in _STORED if kind in classname), None)) is None:
        return None
    members = _STORED[kind]
    inside = "" if kind == "TLorentzVector" else ".fCoordinates"
    formulae = (_POLAR if "Pt" in members else _CARTESIAN) | (_WITH_MASS if "M" in members else _WITH_ENERGY) | _COMMON
    calls = {name: f"{vector}.{name}()" for name in (*members, *formulae)}
    name = {name.lower(): name for name in calls}.get(_SYNONYMS.get(method.lower(), method.lower()))
    if name in members:
        return f"{vector}{inside}.{members[name]}"
    return formulae[name].format_map(calls) if name else None
