"""Toys and their fits in a ROOT file.

Format 2: a TObjString `index` holds JSON with the format's name and version, the digest of model and data, and for each
record its label, seed, generating means, fitted values of mu and fit statuses. Record i has two TTrees, with one entry
per toy: `data_i` (branch `values`), and `fits_i` (branch `values`: the best NLL, mu-hat, then the NLL at each mu).

The index also lists tables: toys whose data are not kept, each with its label, seed and fit statuses by chunk. Table i
has the TTrees `means_i`, with the means that they were thrown around, and `results_i`, with one entry per toy.

Format 1 has no tables, and its digest was that of the compiled arrays.
"""

import json
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from hepsearch_root.errors import InputError
from hepsearch_root.files import PathLike
from hepsearch_root.io.rootfile import create_root, decoding, open_root
from hepsearch_root.model.toy_record import OF_ARRAYS, ToyRecord, ToySet, ToyTable
from hepsearch_root.numerics.arrays import Array

FORMAT = "hepsearch toys"
VERSION = 2

_BASKET_VALUES = 2_000_000


def write_toys(toys: ToySet, path: PathLike) -> None:
    records = [
        {"label": r.label, "seed": r.seed, "means": r.means.tolist(), "mu": list(r.nll), "statuses": r.statuses}
        for r in toys.records
    ]
    tables = [{"label": t.label, "seed": t.seed, "shape": t.means.shape, "statuses": t.statuses} for t in toys.tables]
    index = {"format": FORMAT, "version": VERSION, "digest": toys.digest, "records": records, "tables": tables}
    with create_root(path) as file:
        file.compression = None  # random numbers do not compress, and a checkpoint must be quick
        file["index"] = json.dumps(index)
        for i, record in enumerate(toys.records):
            _write_tree(file, f"data_{i}", record.values)
            _write_tree(file, f"fits_{i}", np.column_stack([record.best_nll, record.best_mu, *record.nll.values()]))
        for i, table in enumerate(toys.tables):
            _write_tree(file, f"means_{i}", np.atleast_2d(table.means))
            _write_tree(file, f"results_{i}", table.values)


def _write_tree(file: Any, name: str, rows: Array) -> None:
    tree = file.mktree(name, {"values": ("f8", rows.shape[1:])})
    per_basket = math.ceil(_BASKET_VALUES / rows.shape[1])
    for first in range(0, len(rows), per_basket):
        tree.extend({"values": rows[first : first + per_basket]})


def read_toys(path: PathLike) -> ToySet:
    with open_root(path) as file, decoding(f"the toy file {path}"):
        index = json.loads(file.directory["index"]) if file.classnames().get("index") == "TObjString" else None
        if not isinstance(index, dict) or index.get("format") != FORMAT:
            raise InputError(f"{path} is not a file of toys")
        if index["version"] not in (1, VERSION):
            raise InputError(f"{path} has toy format {index['version']}, and this release reads {VERSION}: upgrade it")

        def tree(name: str) -> Array:
            return np.asarray(file.directory[name]["values"].array(library="np"), dtype=np.float64)

        records = [_record(entry, tree(f"data_{i}"), tree(f"fits_{i}")) for i, entry in enumerate(index["records"])]
        tables = [
            _table(entry, tree(f"means_{i}"), tree(f"results_{i}")) for i, entry in enumerate(index.get("tables", ()))
        ]
        digest = OF_ARRAYS + index["digest"] if index["version"] == 1 else index["digest"]
        return ToySet(digest, tuple(records), tuple(tables))


def _record(entry: dict[str, Any], data: Array, fits: Array) -> ToyRecord:
    best_nll, best_mu, *nll = fits.T.copy()
    means = np.array(entry["means"], dtype=float)
    return ToyRecord(
        label=entry["label"],
        seed=entry["seed"],
        means=means,
        values=data.reshape(-1, len(means)),
        best_nll=best_nll,
        best_mu=best_mu,
        nll=dict(zip(map(float, entry["mu"]), nll, strict=True)),
        statuses=tuple(entry["statuses"]),
    )


def _table(entry: dict[str, Any], means: Array, results: Array) -> ToyTable:
    return ToyTable(
        label=entry["label"],
        seed=entry["seed"],
        means=means.reshape(entry["shape"]),
        values=results.reshape(len(results), -1),
        statuses=tuple(map(tuple, entry["statuses"])),
    )


def read_merged(paths: Sequence[PathLike], belongs: Callable[[ToySet], bool] | None = None) -> ToySet:
    """The toys of several files as one set. They must be of one model and dataset, and no seed may come twice.

    `belongs` says whether toys are those of the analysis at hand. Without it, the files' digests must agree.
    """
    digest = ""
    records: list[ToyRecord] = []
    tables: list[ToyTable] = []
    owners: dict[int, PathLike] = {}
    for path in paths:
        toys = read_toys(path)
        digest = digest or toys.digest
        if not belongs and toys.digest.startswith(OF_ARRAYS) != digest.startswith(OF_ARRAYS):
            raise InputError(
                f"only one of {paths[0]} and {path} is from release 0.1.0, so they cannot be compared without their "
                "model. Give both to the command itself, with load_toys."
            )
        if not (belongs(toys) if belongs else toys.digest == digest):
            raise InputError(f"the toys in {path} were thrown for another model, or for other data")
        for seed in sorted(toys.seeds):
            if seed in owners:
                raise InputError(
                    f"{owners[seed]} and {path} both hold toys of seed {seed}, which would count twice. "
                    "Give every job a seed of its own."
                )
            owners[seed] = path
        records += toys.records
        tables += toys.tables
    return ToySet(digest, tuple(records), tuple(tables))
