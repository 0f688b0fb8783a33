"""Write predictions as CSV, TSV, JSON Lines or Parquet.

A class may first appear in the last row, and still needs a column. So rows wait in a temporary
file until the end, and a run that fails leaves no half-written result.
"""

from __future__ import annotations

import contextlib
import functools
import pickle
import re
import tempfile
from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import IO, Any, NamedTuple, Self

import msgspec
import numpy as np
import pyarrow as pa

from streamkde.files import writers
from streamkde.files.labels import UNLABELLED, Labels

OWN_NAMES = re.compile(r"row|label|prediction|proba(_.*)?|class_\d+")


class Block(NamedTuple):
    """The predictions of consecutive rows."""

    ids: list[Any]
    truth: np.ndarray  # Class numbers.
    answers: np.ndarray
    proba: np.ndarray  # By row and by the model's class, or by row and rank.
    ranked: np.ndarray | None  # The class at each rank, as its position among the model's.


class Predictions:
    """Collects predictions in constant memory, to write them when all classes are known.

    `id` names a column for the rows' ids. With `top`, a row keeps so many of its classes.
    """

    def __init__(self, id: str | None = None, top: int | None = None) -> None:
        self._id = "id" if id and OWN_NAMES.fullmatch(id) else id
        self._top = top
        self._blocks = 0
        self._any_label = False
        self._id_types: set[type] = set()
        self._failure: OSError | None = None

    def __enter__(self) -> Self:
        self._waiting = tempfile.TemporaryFile()
        return self

    def __exit__(self, *_: object) -> None:
        with contextlib.suppress(OSError):  # A full disk has been reported by `write`.
            self._waiting.close()

    def add(
        self, truth: np.ndarray, answers: np.ndarray, proba: np.ndarray, ids: Iterable[Any] = ()
    ) -> None:
        """Keep the next rows. `proba` has a column for each class known so far."""
        ranked = None
        if self._top:
            ranked = np.argsort(-proba, axis=1, kind="stable")[:, : self._top]
            proba = np.take_along_axis(proba, ranked, axis=1)
        block = Block(list(ids) if self._id else [], truth, answers, proba, ranked)
        self._blocks += 1
        self._any_label |= bool((truth != UNLABELLED).any())
        self._id_types.update(map(type, block.ids))
        try:
            if not self._failure:
                pickle.dump(block, self._waiting)
        except OSError as error:  # The run goes on, since its model may yet be saved.
            self._failure = OSError(error.errno, f"{error.strerror}, in {tempfile.gettempdir()}")

    def write(self, path: str, labels: Labels, classes: Sequence[Hashable]) -> None:
        """Write to `path`, or to standard output for `-`. Its suffixes give the format."""
        form = writers.format_of(path)
        with writers.open_output(path) as file:
            if self._failure:
                raise self._failure
            if form == writers.JSON:
                self._write_json_lines(file, labels, classes)
            else:
                writers.write_tables(file, form, self._tables(labels, classes, form))

    def _read(self, classes: int) -> Iterator[tuple[np.ndarray, dict[str, np.ndarray], Block]]:
        """Row numbers, the columns that hold class numbers, and the block at its full width."""
        self._waiting.seek(0)
        done, width = 0, min(self._top or classes, classes)
        for _ in range(self._blocks):
            block = pickle.load(self._waiting)
            padding = ((0, 0), (0, width - block.proba.shape[1]))
            block = block._replace(proba=np.pad(block.proba, padding))
            if block.ranked is not None:  # A class with no chance is not among the top.
                ranked = np.where(block.proba > 0, np.pad(block.ranked, padding), UNLABELLED)
                block = block._replace(ranked=ranked)
            named = {"label": block.truth} if self._any_label else {}
            yield (
                np.arange(len(block.truth)) + done + 1,
                named | {"prediction": block.answers},
                block,
            )
            done += len(block.truth)

    def _write_json_lines(
        self, file: IO[bytes], labels: Labels, classes: Sequence[Hashable]
    ) -> None:
        # Keys are text in JSON: true, 1, spam.
        keys = [c if isinstance(c, str) else msgspec.json.encode(c).decode() for c in classes]
        for numbers, named, block in self._read(len(classes)):
            ranked = block.ranked
            orders = [range(len(keys))] * len(numbers) if ranked is None else ranked.tolist()
            columns = {
                "row": numbers.tolist(),
                **({self._id: block.ids} if self._id else {}),
                **{name: labels.lookup(column).tolist() for name, column in named.items()},
                "proba": [
                    {keys[c]: p for c, p in zip(order, row, strict=True) if c != UNLABELLED}
                    for order, row in zip(orders, block.proba.tolist(), strict=True)
                ],
            }
            rows = zip(*columns.values(), strict=True)
            records = [dict(zip(columns, row, strict=True)) for row in rows]
            file.write(msgspec.json.Encoder().encode_lines(records))

    def _tables(self, labels: Labels, classes: Sequence[Hashable], form: str) -> Iterator[pa.Table]:
        array = functools.partial(writers.to_column, form=form)
        label_types = set(map(type, labels.numbers))
        names, own = array(list(labels.numbers), label_types), array(list(classes), label_types)
        for numbers, named, block in self._read(len(classes)):
            columns = [("row", numbers)]
            if self._id:
                columns.append((self._id, array(block.ids, self._id_types)))
            columns += [(name, _look_up(names, column)) for name, column in named.items()]
            for position, proba in enumerate(block.proba.T):
                if block.ranked is None:
                    columns.append((f"proba_{classes[position]}", proba))
                else:
                    ranked = _look_up(own, block.ranked[:, position])
                    columns += [(f"class_{position + 1}", ranked), (f"proba_{position + 1}", proba)]
            header, cells = zip(*columns, strict=True)
            yield pa.table(list(cells), list(header))


def _look_up(names: pa.Array, numbers: np.ndarray) -> pa.Array:
    return names.take(pa.array(numbers, mask=numbers == UNLABELLED))
