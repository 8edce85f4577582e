"""What a URI may refer to: data inside itself, or a file here or on the model's own share."""

import base64
import re
from contextlib import suppress
from pathlib import Path
from typing import cast
from urllib.parse import unquote, unquote_to_bytes

from ....common import files
from ....common.errors import UserError
from ....common.records import REQUIRED, Record

_SCHEME = re.compile(r"[a-z][a-z0-9+.-]+:", re.IGNORECASE)  # a single letter is a Windows drive
_FILE_SCHEME = re.compile(r"file://(localhost)?(/(?=[a-z]:)|(?=/))|file:(?=//)", re.IGNORECASE)


def resolve(record: Record, folder: Path) -> bytes | Path:
    """The record's embedded data, or the path that it names. Nothing is opened."""
    uri = record.text("uri", REQUIRED)
    if uri[:5].lower() == "data:":
        header, _, payload = uri.partition(",")
        data = unquote_to_bytes(payload)
        try:
            return base64.b64decode(data + b"==") if header.endswith(";base64") else data
        except ValueError:
            record.fail("its data URI is not valid base64.")
    scheme = _FILE_SCHEME.match(uri)
    name = unquote(uri[scheme.end() :] if scheme else uri).replace("\\", "/")
    if _SCHEME.match(name) or files.leads_to_another_share(name, folder) or "\0" in name:
        record.fail(f"{uri[:80]!r} is not a local file, and nothing is fetched from a network.")
    return folder / name


def file_named(record: Record, folder: Path) -> Path | None:
    """Return the local file that a record's URI names, if it names one."""
    with suppress(UserError):
        if "uri" in record and record.text("uri")[:5].lower() != "data:":
            return cast(Path, resolve(record, folder))
    return None


def file_name(uri: str) -> str:
    return unquote(uri).replace("\\", "/").rpartition("/")[2]
