"""Opens a zip archive that a user has named, and refuses at once one with too many members."""

import struct
import zipfile
from pathlib import Path

from tfrevive.core.errors import BadInput

MOST_MEMBERS = 200_000
# For scale: the list in TensorFlow 2.14's wheel takes under 2 MB.
LARGEST_LIST = 16 << 20
# The records that end an archive: each one's mark, and where it has the list's count and size.
_ENDINGS = {b"PK\x05\x06": struct.Struct("<10xHI"), b"PK\x06\x06": struct.Struct("<32xQQ")}
_LONGEST_ENDING = (1 << 16) + 128
_SEE_THE_OTHER = 0xFFFFFFFF


def open_zip(path: Path) -> zipfile.ZipFile:
    """zipfile reads the whole list of members as it opens a file, so the ending is asked first."""
    cure = "No TensorFlow wheel comes near that. Do not install this file."
    too_many = BadInput(f"{path} has more than the limit of {MOST_MEMBERS} members.", cure)
    with path.open("rb") as stream:
        stream.seek(max(path.stat().st_size - _LONGEST_ENDING, 0))
        tail = stream.read()
    for mark, layout in _ENDINGS.items():
        if 0 <= (start := tail.rfind(mark)) <= len(tail) - layout.size:
            count, size = layout.unpack_from(tail, start)
            # A size beyond the file's is damage, or chance bytes that look like the mark.
            if size <= path.stat().st_size and size != _SEE_THE_OTHER:
                if count > MOST_MEMBERS:
                    raise too_many
                if size > LARGEST_LIST:
                    raise BadInput(f"The list of members in {path} is over the 16 MiB limit.", cure)
    archive = zipfile.ZipFile(path)
    if len(archive.infolist()) > MOST_MEMBERS:
        archive.close()
        raise too_many
    return archive
