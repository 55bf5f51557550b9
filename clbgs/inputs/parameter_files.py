"""cv2's parameter files (cv2.FileStorage), which are exchangeable with those of cv2's algorithms."""

import gzip
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from clbgs.declarations.parameters import Parameter
from clbgs.errors import FileError, require_cv2
from clbgs.support.atomic import replacing

_CV2_FORMAT = 3


class Titles(NamedTuple):
    """What an algorithm is called in a file."""

    node: str
    name: str

    @classmethod
    def usual(cls, algorithm: str) -> Titles:
        return cls(f"BackgroundSubtractor_{algorithm}", f"BackgroundSubtractor.{algorithm}")


def write(storage: Any, titles: Titles, entries: Mapping[str, Any], node_name: str | None) -> None:
    cv2 = require_cv2("A cv2 parameter file")
    if not isinstance(storage, cv2.FileStorage) or not storage.isOpened():
        raise FileError("write needs a cv2.FileStorage that is open for writing")
    if node_name:
        storage.startWriteStruct(node_name, cv2.FileNode_MAP)
    storage.write("format", _CV2_FORMAT)
    storage.write("name", titles.name)
    for key, value in entries.items():
        if isinstance(value, tuple):
            storage.startWriteStruct(key, cv2.FileNode_SEQ | cv2.FileNode_FLOW)
            for element in value:
                storage.write("", element)
            storage.endWriteStruct()
        elif value is not None:
            storage.write(key, int(value) if isinstance(value, bool) else value)
    if node_name:
        storage.endWriteStruct()


def save(path: str | os.PathLike[str], titles: Titles, entries: Mapping[str, Any]) -> None:
    cv2 = require_cv2("A cv2 parameter file")
    # Written through memory because cv2 does not report a failed write.
    name = Path(path).name
    storage = cv2.FileStorage(name.removesuffix(".gz"), cv2.FILE_STORAGE_WRITE | cv2.FILE_STORAGE_MEMORY)
    write(storage, titles, entries, titles.node)
    text = storage.releaseAndGetString().encode()
    with replacing(path) as partial:
        partial.write_bytes(gzip.compress(text) if name.endswith(".gz") else text)


def read(node: Any, titles: Titles, parameters: Mapping[str, Parameter[Any]]) -> dict[str, Any]:
    """The values in a cv2.FileNode, by parameter name."""
    cv2 = require_cv2("A cv2 parameter file")
    if not isinstance(node, cv2.FileNode) or not node.isMap():
        raise FileError(f"read needs a cv2.FileNode of parameters, such as storage.getNode({titles.node!r})")
    if (found := _value_of(node.getNode("name")) or "") != titles.name:
        raise FileError(f"These parameters are another algorithm's: they are named {found!r}, not {titles.name!r}")
    nodes = {name: node.getNode(parameter.cv2_key or name) for name, parameter in parameters.items()}
    return {name: _value_of(entry) for name, entry in nodes.items() if not entry.empty()}


def _value_of(node: Any) -> Any:
    if node.isSeq():
        return [_value_of(node.at(index)) for index in range(node.size())]
    return node.string() if node.isString() else node.real() if node.isInt() or node.isReal() else None
