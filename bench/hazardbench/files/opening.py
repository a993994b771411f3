"""What every reader does first, and how it fails."""

import csv
import io
import lzma
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO
from zipfile import BadZipFile, ZipFile

import pyarrow as pa

from hazardbench.errors import UserError

GIB = 2**30


@contextmanager
def reading(path: Path, limit: int) -> Iterator[None]:
    """Refuse a file that is absent or over `limit` bytes, and turn a library's complaint into a message."""
    if not path.is_file():
        raise UserError(f"There is no file {path}.")
    if (size := path.stat().st_size) > limit:
        raise UserError(f"{path} has {size / GIB:.1f} GiB; the limit for such a file is {limit / GIB:g} GiB.")
    try:
        yield
    except UserError:
        raise
    except UnicodeError as error:
        raise UserError(
            f'{path} is not UTF-8 text. Save it as UTF-8 (in Excel, "CSV UTF-8"), or unpack it if it is an archive.'
        ) from error
    except (OSError, EOFError, ValueError, csv.Error, BadZipFile, lzma.LZMAError, zlib.error) as error:
        raise UserError(f"{path} cannot be read: {str(error)[:300]}") from error


def open_bytes(path: Path) -> IO[bytes]:
    """Open a file, decompressing it if its name ends in .gz, .bz2, .zst, .xz or .zip."""
    if path.suffix.lower() == ".xz":
        return lzma.open(path)
    if path.suffix.lower() != ".zip":
        return pa.input_stream(path)
    with ZipFile(path) as archive:
        names = [name for name in archive.namelist() if not name.endswith("/") and not name.startswith("__MACOSX")]
        if len(names) != 1:
            raise UserError(f"{path} holds {len(names)} files. Unpack it, and name the one meant.")
        return archive.open(names[0])


def open_text(path: Path) -> io.TextIOWrapper:
    """Open UTF-8 text."""
    return io.TextIOWrapper(open_bytes(path), encoding="utf-8-sig")
