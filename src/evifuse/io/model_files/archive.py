"""The container: an uncompressed zip archive of `model.json` and `.npy` arrays."""

import json
import os
import zipfile
from typing import Any, BinaryIO

import numpy as np

from evifuse.io.atomic import replacing

Arrays = dict[str, Any]
_MANIFEST = "model.json"


def write(path: str | os.PathLike[str], manifest: dict[str, Any], arrays: Arrays) -> None:
    with replacing(path) as temporary, zipfile.ZipFile(temporary, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_MANIFEST), json.dumps(manifest))
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)


def read_manifest(file: BinaryIO) -> Any:
    with _opened(file) as archive:
        return json.loads(archive.read(_MANIFEST))


def read_arrays(file: BinaryIO) -> Arrays:
    arrays = {}
    with _opened(file) as archive:
        for name in archive.namelist():
            if name.endswith(".npy"):
                with archive.open(name) as member:
                    array = np.lib.format.read_array(member, allow_pickle=False)
                # Kernels take only this machine's byte order.
                arrays[name[:-4]] = array.astype(array.dtype.newbyteorder("="), copy=False)
    return arrays


def _opened(file: BinaryIO) -> zipfile.ZipFile:
    archive = zipfile.ZipFile(file)
    # Nothing is compressed, so a small file cannot unpack into a huge one.
    if sum(member.file_size for member in archive.infolist()) > os.fstat(file.fileno()).st_size:
        raise ValueError("its members are larger than the file")
    return archive
