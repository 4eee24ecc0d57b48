"""A stand-in for the runfile of NVIDIA's driver, which no package registry has.

Its layout is that of NVIDIA's makeself.sh: a script, a decompressor, and from the line that `skip`
names, an xz archive with the 32-bit libraries in a folder.
"""

import io
import tarfile


def driver_runfile(name, library):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:xz", preset=0) as archive:
        for path, data in {f"./32/{name}": b"32 bits", f"./{name}": library}.items():
            member = tarfile.TarInfo(path)
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    script = b"#! /bin/sh\nskip=8\nskip_decompress=6\nsize_decompress=2\ntouch ran; exit 1\n"
    return script + b"\x7fELF\0\xfd7zXZ\r\xff\n\0\n" + packed.getvalue()
