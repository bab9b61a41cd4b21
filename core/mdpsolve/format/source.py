"""Where a model comes from, and what a file format must provide."""

import gzip
import io
import lzma
import math
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any, ClassVar

from mdpsolve import limits
from mdpsolve.errors import InputError
from mdpsolve.files import record_input, replacing
from mdpsolve.model.edits import Edits
from mdpsolve.model.model import Model

__all__ = ["Format", "Source", "decoded"]

TEXT_BYTES = 2_000_000_000  # of a table or another tool's model, once unpacked
TABLES = {".csv": ",", ".tsv": "\t", ".txt": "\t"}
"""The endings of tables, and the separator that each is written with. Any of them is read with any."""
WORKBOOKS = (".xlsx", ".xlsm")
PACKINGS: dict[str, Callable[[IO[bytes], str], Any]] = {
    ".gz": lambda stream, mode: gzip.GzipFile("", mode, compresslevel=6, fileobj=stream, mtime=0),
    ".xz": lzma.LZMAFile,
}


@dataclass(frozen=True)
class Source:
    """A path, `-` for standard input, or `SCHEME:ADDRESS`."""

    text: str
    sheet: str | None = None
    """Of a workbook."""
    content: bytes | None = field(default=None, repr=False)
    """The UTF-8 text of a table that is already in memory."""

    @property
    def path(self) -> Path:
        return Path(self.text)

    @property
    def packing(self) -> str:
        """The ending that says how the file is compressed, or nothing."""
        return self.path.suffix.lower() if self.path.suffix.lower() in PACKINGS else ""

    @property
    def suffix(self) -> str:
        """The ending that names the format: ".drn" for both `a.drn` and `a.DRN.gz`."""
        return self._unpacked.suffix.lower()

    @property
    def stem(self) -> str:
        return "model" if self.text == "-" else self._unpacked.stem

    @property
    def _unpacked(self) -> Path:
        return Path(self.path.stem) if self.packing else self.path

    @property
    def address(self) -> str:
        """What follows the scheme."""
        return self.text.partition(":")[2]

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """The unpacked bytes."""
        try:
            if self.text == "-":
                with suppress(io.UnsupportedOperation):  # The shell may have opened a file.
                    record_input(sys.stdin.fileno())
                yield sys.stdin.buffer
            else:
                record_input(self.path)
                with self.path.open("rb") as stream, self._through_packing(stream, "rb") as unpacked:
                    yield unpacked
        except (gzip.BadGzipFile, lzma.LZMAError, zlib.error, EOFError) as error:
            raise InputError(f"cannot unpack it ({error}). Copy it again, or correct its ending.") from error
        except OSError as error:
            raise InputError(f"cannot read it: {error.strerror or error}. Check the path.") from error

    def read(self, limit: int | None = None) -> bytes:
        limit, advice = limit or TEXT_BYTES, 'Keep large transitions in a ".npz" file.'
        with self.open() as stream:
            if self.packing:
                # Seeking unpacks without keeping anything, so a file that swells takes no memory to refuse.
                if stream.seek(limit + 1) > limit:
                    raise InputError(f"it unpacks to more than the limit of {limit:,} bytes. {advice}")
                stream.seek(0)
                return stream.read()
            if self.text != "-" and self.path.is_file():
                limits.check_size(self.path.stat().st_size, limit, "bytes", advice)
                return stream.read()
            content = io.BytesIO()  # A pipe has no size to ask for.
            while content.write(stream.read(2**20)):
                limits.check_size(content.tell(), limit, "bytes", advice)
            return content.getvalue()

    def read_utf8(self) -> bytes:
        """The text as sound UTF-8, without a byte-order mark."""
        return decoded(self.read()).encode()

    @contextmanager
    def writing(self) -> Iterator[IO[str]]:
        """A text stream, packed as the name says, that takes the file's place if the block succeeds."""
        with (
            self.writing_bytes() as packed,
            io.TextIOWrapper(packed, encoding="utf-8", errors="backslashreplace", newline="") as text,
        ):
            yield text

    @contextmanager
    def writing_bytes(self) -> Iterator[IO[bytes]]:
        with (
            replacing(self.path) as scratch,
            scratch.open("wb") as stream,
            self._through_packing(stream, "wb") as packed,
        ):
            yield packed

    def _through_packing(self, stream: IO[bytes], mode: str) -> Any:
        return PACKINGS[self.packing](stream, mode) if self.packing else nullcontext(stream)

    def __str__(self) -> str:
        return "standard input" if self.text == "-" else self.text


def decoded(content: bytes) -> str:
    """Text as editors and spreadsheets save it."""
    from charset_normalizer import from_bytes

    # Names are not prose, and scoring them as such garbles about one file in a hundred. So nothing is scored.
    unscored: dict[str, Any] = {"steps": 1, "chunk_size": 0, "threshold": math.inf, "preemptive_behaviour": False}
    if (match := from_bytes(content, cp_isolation=["utf_8", "utf_16", "cp1252"], **unscored).best()) is None:
        raise InputError("the text is not UTF-8, UTF-16 or Windows-1252. Save it as UTF-8: in Excel, as CSV UTF-8.")
    if not (text := str(match)) or text.isspace():
        raise InputError("the file is empty.")
    return text


class Format:
    """A way to store models. A plugin returns subclasses from `mdpsolve_formats`."""

    name: ClassVar[str]
    suffixes: ClassVar[tuple[str, ...]] = ()
    scheme: ClassVar[str | None] = None
    """Set for sources that are not files, as "gym" is for `gym:ENV-ID`."""
    takes_parameters: ClassVar[bool] = False
    """Whether `read` applies `edits.set`."""
    holds_intervals: ClassVar[bool] = False
    """Whether `write` keeps intervals of probabilities. If not, a model that has any is refused."""
    holds_time: ClassVar[bool] = False
    """Whether `write` keeps durations. If not, it is given an equivalent model whose steps are all alike."""
    layouts: ClassVar[tuple[str, ...]] = ()
    """The ways to store transitions that a user may choose among."""

    def __init__(self, layout: str | None = None) -> None:
        self.layout = layout

    def read(self, source: Source, edits: Edits) -> Model:
        """The model as stored, perhaps with no criterion. The core applies the edits afterwards."""
        raise InputError(f"the {self.name} format can only be written.")

    def write(self, model: Model, path: Path) -> list[str]:
        """Store the model, and return a sentence for each thing that the format cannot hold."""
        raise InputError(f"the {self.name} format can only be read.")
