"""Splitting the text of a CSV file into columns of cells."""

import csv
import io
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

import numpy as np

from mdpsolve import limits
from mdpsolve.errors import InputError, quote
from mdpsolve.format.cells import Cells, arrow, arrow_csv, chosen, compute, filled
from mdpsolve.numerics.arrays import Ints

SEPARATORS = ",;\t"
TITLE_LINES = 100
MOST_COLUMNS = 10_000


@dataclass(frozen=True)
class Body:
    """The text below the header."""

    content: bytes
    offset: int
    first_line: int
    separator: str
    counts_rows: bool = False
    """Number rows as a spreadsheet does, in which a cell may hold several lines."""

    def holds(self, text: str) -> bool:
        return self.content.find(text.encode(), self.offset) >= 0

    @cached_property
    def padded_quotes(self) -> bool:
        return self.holds('"') and self.holds(self.separator + ' "')

    def records(self) -> Iterator[tuple[int, list[str]]]:
        """Each row that is not blank, with its line."""
        stream = io.BytesIO(self.content)
        stream.seek(self.offset)
        text, line = io.TextIOWrapper(stream, encoding="utf-8", newline=""), self.first_line
        reader = csv.reader(text, delimiter=self.separator, skipinitialspace=self.padded_quotes, strict=True)
        try:
            for rows, cells in enumerate(reader, 1):
                if any(map(str.strip, cells)):
                    yield line, cells
                line = self.first_line + (rows if self.counts_rows else reader.line_num)
        except csv.Error as error:
            raise InputError(f"line {line}: cannot split it into cells ({error}). Check its quotes.") from error

    @cached_property
    def lines(self) -> Ints:
        return np.fromiter((line for line, _ in self.records()), np.int32)


def top_lines(content: bytes) -> Iterator[tuple[int, int, dict[str, list[str]]]]:
    """Each of the first lines: its number, its size in bytes, and its cells under each separator."""
    for number, line in enumerate(content[: 2**20].splitlines(keepends=True)[:TITLE_LINES], 1):
        text = [line[: csv.field_size_limit()].decode(errors="ignore")]
        yield number, len(line), {s: next(csv.reader(text, delimiter=s, skipinitialspace=True), []) for s in SEPARATORS}


def split_columns(body: Body, headers: list[str]) -> list[Cells]:
    limits.check_size(len(headers), MOST_COLUMNS, "columns", "Drop some.")
    columns = _regular_columns(body, len(headers)) or _irregular_columns(body, headers)
    if not len(columns[0]):
        raise InputError(f"there are no rows below the header on line {body.first_line - 1}. Add some.")
    return columns


def _breaks_a_line(chunk: Cells) -> bool:
    """A search of its bytes is quicker than one of each cell."""
    text = bytes(chunk.buffers()[2] or b"")
    return b"\n" in text or b"\r" in text


def _regular_columns(body: Body, width: int) -> list[Cells] | None:
    """Split the rows at Arrow's speed, provided that each is one line with a cell for every header."""
    if body.padded_quotes or body.offset >= len(body.content):
        return None
    names = list(map(str, range(width)))
    # Arrow's threads let go of their input after this returns. If it were Python's, they would call the interpreter.
    text = arrow.allocate_buffer(len(body.content) - body.offset)
    memoryview(text).cast("B")[:] = memoryview(body.content)[body.offset :]
    try:
        table = arrow_csv.read_csv(
            arrow.BufferReader(text),
            arrow_csv.ReadOptions(column_names=names),
            arrow_csv.ParseOptions(delimiter=body.separator),
            arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, arrow.string()), check_utf8=False),
        )
    except arrow.ArrowInvalid:
        return None
    if body.holds('"') and any(_breaks_a_line(chunk) for cells in table.columns for chunk in cells.chunks):
        return None  # Perhaps a quote was left open, which Arrow lets pass.
    used = np.zeros(len(table), bool)
    for cells in table.columns:
        used |= filled(compute.utf8_trim_whitespace(cells))
        if used.all():
            return list(table.columns)
    return list(chosen(table, used).columns)


def _irregular_columns(body: Body, headers: list[str]) -> list[Cells]:
    width, needed = len(headers), max(at for at, header in enumerate(headers, 1) if header)

    def rows() -> Iterator[list[str]]:
        for line, cells in body.records():
            if len(cells) < needed or any(map(str.strip, cells[width:])):
                commas = ", and quote any that holds a comma" if len(cells) > width and body.separator == "," else ""
                raise InputError(
                    f"line {line}: the table has {needed} columns, but {quote(body.separator.join(cells))} has "
                    f"{len(cells)}. Give one for each column{commas}."
                )
            yield cells[:width] + [""] * (width - len(cells))

    chunks: list[list[Cells]] = [[] for _ in headers]
    remaining = rows()
    while batch := list(islice(remaining, 50_000)):
        for column, cells in zip(chunks, zip(*batch, strict=True), strict=True):
            column.append(arrow.array(cells, arrow.string()))
    return [arrow.chunked_array(column, arrow.string()) for column in chunks]
