"""Write a file whole or not at all."""

import os
import shutil
from pathlib import Path

from gamformula.errors import GamError


def as_path(path: str | os.PathLike[str]) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise GamError(f"The path must be text or a Path, not {type(path).__name__}.")
    return Path(path).expanduser()


def write_whole(path: str | os.PathLike[str], content: bytes) -> None:
    """A failure leaves any earlier file as it was."""
    target = as_path(path).resolve()  # so that a link keeps pointing at the file
    draft = target.parent / f".gamformula-{os.urandom(8).hex()}.tmp"
    try:
        with open(draft, "xb") as stream:
            stream.write(content)
            stream.flush()
            os.fsync(stream.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        os.replace(draft, target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None  # name the file, not its draft
    finally:
        if draft.exists():
            draft.unlink()
