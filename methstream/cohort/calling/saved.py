"""A fitted cohort as one file, from which any part of the genome can be called.

The first line names the format and its version. Then come lines of JSON, each after its CRC-32: one for the cohort, one
for the pooled model and one for each sample. The bytes of the panel follow. A change to those bytes, or to the inputs
of the networks, needs a new version.
"""

import json
import os
import zlib
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import asdict
from typing import Any, BinaryIO

import numpy as np

from methstream.cohort.calling.cohort import Cohort
from methstream.cohort.calling.kinship import Relatives
from methstream.cohort.calling.network import Network
from methstream.cohort.calling.panel import Block, Panel
from methstream.cohort.calling.pool import Pool
from methstream.cohort.calling.stretches import stretches_of
from methstream.cohort.calling.together import FittedCohort
from methstream.contexts import CLASS_NAMES
from methstream.errors import DataError
from methstream.impute.regional.model import RegionalModel
from methstream.runtime import Runtime
from methstream.runtime.scratch import SavedScratch
from methstream.runtime.site_store import SiteStore
from methstream.sites import Contigs, StreamInfo

_FORMAT, _VERSION = b"methstream cohort ", b"2\n"
_SAMPLE_NUMBERS = ("samples", "nearest", "sharing_reads")  # the other fields of Relatives are singles


def as_bytes(fitted: FittedCohort) -> Iterator[bytes]:
    cohort, panel = fitted.cohort, fitted.cohort.panel
    yield _FORMAT + _VERSION
    yield _line(
        {
            "samples": fitted.names,
            "contigs": panel.contigs.names,
            "blocks": panel.blocks,
            "checksums": [zlib.crc32(_bytes_of(panel, block)) for block in panel.blocks],
            "lists": panel.lists,
            "networks": {CLASS_NAMES[code]: vars(network) for code, network in fitted.networks.items()},
        }
    )
    yield _line(cohort.pool.model.as_json())
    for sample, info in enumerate(panel.infos):
        relatives = {CLASS_NAMES[code]: vars(by_sample[sample]) for code, by_sample in cohort.relatives.items()}
        yield _line({"model": cohort.model(sample).as_json(), "rows": asdict(info), "relatives": relatives})
    for block in panel.blocks:
        yield _bytes_of(panel, block)


def is_saved_cohort(path: str) -> bool:
    """Of any version. It reads nothing from a pipe."""
    if not os.path.isfile(path):
        return False
    with open(path, "rb") as file:
        return file.read(len(_FORMAT)) == _FORMAT


def load_part(path: str, part: int, parts: int, runtime: Runtime) -> FittedCohort:
    """It calls that part of the genome, counted from 1."""
    models, infos = [], []
    relatives: dict[int, list[Relatives]] = {}
    with open(path, "rb") as file:
        _check_format(file, path)
        head, pooled_model = _read_line(file, path), RegionalModel.from_json(_read_line(file, path))
        for _ in head["samples"]:
            sample = _read_line(file, path)
            models.append(RegionalModel.from_json(sample["model"]))
            infos.append(_info(sample["rows"]))
            for context, fields in sample["relatives"].items():
                relatives.setdefault(CLASS_NAMES.index(context), []).append(_relatives(fields))
        store = SiteStore(runtime, file=SavedScratch(path, file.tell()))
    blocks = [Block(*fields) for fields in head["blocks"]]
    panel = Panel(store, Contigs(head["contigs"]), blocks, infos, np.array(head["lists"]))
    stretches = stretches_of(len(blocks), part, parts)
    with ExitStack() as on_failure:
        on_failure.callback(panel.close)
        if store.file.size != blocks[-1].end:
            raise _damaged(path)
        for block in {block for stretch in stretches for block in stretch.with_margins}:
            if zlib.crc32(_bytes_of(panel, blocks[block])) != head["checksums"][block]:
                raise _damaged(path)
        pool = Pool(panel, pooled_model, [model.non_conversion for model in models], stretches, runtime)
        on_failure.pop_all()
    networks = {CLASS_NAMES.index(context): _network(fields) for context, fields in head["networks"].items()}
    return FittedCohort(head["samples"], Cohort(pool, models, relatives), networks)


def _bytes_of(panel: Panel, block: Block) -> bytes:
    return panel.store.file.read(block.start, block.end - block.start)


def _line(content: dict[str, Any]) -> bytes:
    text = json.dumps(content, default=np.ndarray.tolist).encode() + b"\n"
    return b"%08x %s" % (zlib.crc32(text), text)


def _read_line(file: BinaryIO, path: str) -> Any:
    checksum, _, text = file.readline().partition(b" ")
    if checksum != b"%08x" % zlib.crc32(text):
        raise _damaged(path)
    return json.loads(text)


def _check_format(file: BinaryIO, path: str) -> None:
    if not os.path.isfile(path):
        raise DataError(f"{path}: a saved cohort is not read in order, so it must be a file and not a pipe")
    if file.read(len(_FORMAT)) != _FORMAT:
        raise DataError(f"{path}: this is not a saved cohort, which --part needs; make one with --save-cohort")
    if file.readline(16) != _VERSION:
        raise DataError(f"{path}: another release saved this cohort; call it with that release, or save it again")


def _damaged(path: str) -> DataError:
    return DataError(f"{path}: the saved cohort is cut short or damaged; save it again")


def _info(fields: dict[str, Any]) -> StreamInfo:
    tuples: dict[str, Any] = {name: tuple(value) for name, value in fields.items() if isinstance(value, list)}
    return StreamInfo(**fields | tuples)


def _relatives(fields: dict[str, Any]) -> Relatives:
    arrays: dict[str, Any] = {
        name: np.array(values, np.intp if name in _SAMPLE_NUMBERS else np.float32) for name, values in fields.items()
    }
    return Relatives(**arrays)


def _network(fields: dict[str, Any]) -> Network:
    centres, scales = (np.array(fields[name], np.float32) for name in ("centres", "scales"))
    return Network(centres, scales, [np.array(layer, np.float32) for layer in fields["layers"]])
