"""Take a saved model apart and put it together again, by the documented format alone."""

import hashlib
import json
import zipfile
from io import BytesIO


def members_of(content):
    with zipfile.ZipFile(BytesIO(content)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def zipped(members, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(stream := BytesIO(), "w", compression) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return stream.getvalue()


def sealed(members):
    """Zipped with a digest to match, so that only the checks of meaning are left to refuse it."""
    digests = b"".join(hashlib.sha256(content).digest() for name, content in members.items() if name != "format.json")
    header = json.loads(members["format.json"]) | {"sha256": hashlib.sha256(digests).hexdigest()}
    return zipped(members | {"format.json": json.dumps(header)})
