"""Files inside a zip archive. They are read in place, so nothing is unpacked to disk.

A path goes on through an archive as through a folder: study.zip/DICOM/IM1.
"""

import os
import threading
import zipfile
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import IO, Any

SIGNATURES = (b"PK\x03\x04", b"PK\x05\x06")  # the first member, and the end of an empty archive
ENCRYPTED = 0x1  # a bit of a member's flags
OPEN_ARCHIVES = 16


@dataclass(frozen=True, slots=True)
class Member:
    archive: zipfile.ZipFile
    info: zipfile.ZipInfo
    filename: str  # the archive's name, then its own

    def open(self) -> IO[bytes]:
        try:
            return self.archive.open(self.info)
        except NotImplementedError:
            raise ValueError("the zip archive uses a compression that Python cannot read; unpack it first") from None


def is_zip(start: bytes) -> bool:
    return start.startswith(SIGNATURES)


def read_members(file: Any, name: str) -> dict[str, Member]:
    """The files of the archive called `name`, by their paths within it, in the order of those."""
    try:
        archive = zipfile.ZipFile(file)
    except (zipfile.BadZipFile, NotImplementedError, UnicodeDecodeError):
        raise ValueError("a truncated or damaged zip archive") from None
    members = {}
    for info in archive.infolist():
        if info.flag_bits & ENCRYPTED:
            raise ValueError("a zip archive with a password; unpack it first")
        path = info.filename.replace("\\", "/")
        inner = "/".join(part for part in path.split("/") if part not in ("", ".", ".."))
        if inner and not path.endswith("/"):
            members[inner] = Member(archive, info, f"{name}/{inner}")
    return dict(sorted(members.items()))


def members_of(path: Path) -> dict[str, Member]:
    """As `read_members`. The list is kept, since each image of a large archive would otherwise read it again.

    Each process and thread keeps its own: in some releases of Python 3.12, readers of one archive move each other.
    """
    status = path.stat()
    return _kept_members(path, (status.st_ino, status.st_size, status.st_mtime_ns, os.getpid(), threading.get_ident()))


@lru_cache(OPEN_ARCHIVES)
def _kept_members(path: Path, version: tuple[int, ...]) -> dict[str, Member]:
    return read_members(path, str(path))


def member_at(path: Path) -> Member | None:
    """The member that `path` names, if it leads into an archive."""
    if path.exists():
        return None
    archive = next((parent for parent in path.parents if parent.is_file()), None)
    if archive is None or not zipfile.is_zipfile(archive):
        return None
    inner = path.relative_to(archive).as_posix()
    if inner not in (members := members_of(archive)):
        raise ValueError("no such file in the zip archive")
    return members[inner]
