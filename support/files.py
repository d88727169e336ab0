"""Users' files in, and output files out whole or not at all."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from jockeyq.support.errors import InputError

PathLike = str | os.PathLike[str]


def read_bytes(path: PathLike, limit: int = -1) -> bytes:
    """The file's content, or its first `limit` bytes."""
    try:
        with open(path, "rb") as file:
            return file.read(limit)
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}). Check the name and folder.") from None


def decode(content: bytes, place: object) -> str:
    """Text from bytes in whichever encoding they were saved."""
    from charset_normalizer import from_bytes

    match = from_bytes(content).best()
    if match is None:
        raise InputError(f"{place}: this is not a text file. Save it as UTF-8 text.")
    return str(match)


def require_room(path: PathLike) -> None:
    """Refuse an output that cannot be written, before the work is done."""
    target = Path(path)
    if os.path.isdir(target) or not (os.path.isdir(target.parent) and os.access(target.parent, os.W_OK)):
        raise InputError(
            f"{path}: cannot be written. Name a file in a folder that exists and is not read-only."
        )


@contextmanager
def writing(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path to write to, which replaces `path` only if the block finishes."""
    target = Path(os.path.realpath(path))
    if target.exists() and not target.is_file():
        raise InputError(f"{path}: cannot be written, as it is a folder or a device. Name a file.")
    scratch = target.with_name(f".{target.stem}.{os.urandom(4).hex()}{target.suffix}")
    try:
        scratch.touch()
        yield scratch
        scratch.replace(target)
    except OSError as error:
        raise InputError(
            f"{path}: cannot be written ({error.strerror or error}). "
            "Check that the folder exists and that no other program has the file open."
        ) from None
    finally:
        if scratch.exists():
            scratch.unlink()


def write_text(path: PathLike, text: str) -> None:
    with writing(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


def require_distinct(**paths: PathLike | None) -> None:
    """Refuse to let one of a job's files overwrite another."""
    seen: dict[str, str] = {}
    for name, path in paths.items():
        if (
            path is not None
            and (other := seen.setdefault(os.path.normcase(os.path.realpath(path)), name)) != name
        ):
            raise InputError(f"'{other}' and '{name}' both name {path}. Give each a file of its own.")
