"""Toys and their fits in a ROOT file.

Format 2: a TObjString `index` holds JSON with the format's name and version, the digest of model and data, and for each
record its label, seed, generating means, fitted values of mu and fit statuses. Record i has two TTrees, with one entry
per toy: `data_i` (branch `values`), and `fits_i` (branch `values`: the best NLL, mu-hat, then the NLL at each mu).

Format 1 differs only in its digest, which was that of the compiled arrays.
"""

import json
from collections.abc import Callable, Sequence

import numpy as np

from hepsearch_root.errors import InputError
from hepsearch_root.files import PathLike
from hepsearch_root.io.rootfile import create_root, decoding, open_root
from hepsearch_root.model.toy_record import OF_ARRAYS, ToyRecord, ToySet

FORMAT, VERSION = "hepsearch toys", 2

_BASKET_VALUES = 2_000_000


def write_toys(toys: ToySet, path: PathLike) -> None:
    index = {"format": FORMAT, "version": VERSION, "digest": toys.digest}
    records = [
        {"label": r.label, "seed": r.seed, "means": r.means.tolist(), "mu": list(r.nll), "statuses": r.statuses}
        for r in toys.records
    ]
    with create_root(path) as file:
        file.compression = None  # random numbers do not compress, and a checkpoint must be quick
        file["index"] = json.dumps(index | {"records": records})
        for i, record in enumerate(toys.records):
            fits = np.column_stack([record.best_nll, record.best_mu, *record.nll.values()])
            for name, table in (f"data_{i}", record.values), (f"fits_{i}", fits):
                tree, rows = (
                    file.mktree(name, {"values": ("f8", table.shape[1:])}),
                    -(-_BASKET_VALUES // table.shape[1]),
                )
                for first in range(0, len(table), rows):
                    tree.extend({"values": table[first : first + rows]})


def read_toys(path: PathLike) -> ToySet:
    with open_root(path) as file, decoding(f"the toy file {path}"):
        index = json.loads(file.directory["index"]) if file.classnames().get("index") == "TObjString" else None
        if not isinstance(index, dict) or index.get("format") != FORMAT:
            raise InputError(f"{path} is not a file of toys")
        if index["version"] not in (1, VERSION):
            raise InputError(f"{path} has toy format {index['version']}, and this release reads {VERSION}: upgrade it")
        records = []
        for i, entry in enumerate(index["records"]):
            values, fits = (file.directory[f"{kind}_{i}"]["values"].array(library="np") for kind in ("data", "fits"))
            best_nll, best_mu, *nll = np.array(fits, dtype=np.float64).T
            means, by_mu = np.array(entry["means"], dtype=float), dict(zip(map(float, entry["mu"]), nll, strict=True))
            values, statuses = values.reshape(-1, len(means)), tuple(entry["statuses"])
            records.append(ToyRecord(entry["label"], entry["seed"], means, values, best_nll, best_mu, by_mu, statuses))
        digest = OF_ARRAYS + index["digest"] if index["version"] == 1 else index["digest"]
        return ToySet(digest, tuple(records))


def read_merged(paths: Sequence[PathLike], belongs: Callable[[ToySet], bool] | None = None) -> ToySet:
    """The toys of several files as one set. They must be of one model and dataset, and no seed may come twice.

    `belongs` says whether toys are those of the analysis at hand. Without it, the files' digests must agree.
    """
    digest = ""
    records: list[ToyRecord] = []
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
    return ToySet(digest, tuple(records))
