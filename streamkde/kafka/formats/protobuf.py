"""Read Protobuf into the values that JSON would hold, with classes made from its schema."""

import base64
import binascii
import functools
import importlib
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from google.protobuf import json_format, message_factory
from google.protobuf.descriptor import FieldDescriptor, FileDescriptor
from google.protobuf.descriptor_pb2 import FileDescriptorProto, FileDescriptorSet
from google.protobuf.descriptor_pool import DescriptorPool
from google.protobuf.message import DecodeError, Message

from streamkde.kafka.formats.envelopes import as_decimal

MAIN = "streamkde-record.proto"
IMPORT = re.compile(r"""\bimport\s+(?:public\s+|weak\s+)?["']([^"']+)["']""")
# A registry takes these as known, so a schema may import them without a reference.
BUILT_IN = re.compile(r"(google/(?:protobuf|type)|confluent(?:/type)?)/(\w+)\.proto")

Files = dict[str, FileDescriptorProto]  # by name, each after those that it imports


def reader(text: str, references: Mapping[str, str]) -> Callable[[bytes], Any]:
    files: Files = {}
    for name, source in {**references, MAIN: text}.items():
        if not BUILT_IN.fullmatch(name):
            files[name] = _parse(name, source, files)
    pool = DescriptorPool()
    for file in files.values():
        pool.Add(file)

    @functools.cache
    def message_class(path: tuple[int, ...]) -> type[Message]:
        message = files[MAIN].message_type[path[0]]
        descriptor = pool.FindFileByName(MAIN).message_types_by_name[message.name]
        for index in path[1:]:
            descriptor = descriptor.nested_types[index]
        return message_factory.GetMessageClass(descriptor)

    def read(data: bytes) -> Any:
        try:
            path, payload = _split(data)
            return _fields(message_class(path).FromString(payload))
        except (DecodeError, json_format.Error, IndexError) as error:
            raise ValueError(f"the record does not fit its Protobuf schema ({error})") from None

    return read


def _split(data: bytes) -> tuple[tuple[int, ...], bytes]:
    """Data starts with the path to its message type: a count and indexes, as zigzag varints."""
    numbers: list[int] = []
    at = 0
    while not numbers or len(numbers) <= numbers[0]:
        number = shift = 0
        while data[at] & 0x80 and shift < 32:
            number, shift, at = number | (data[at] & 0x7F) << shift, shift + 7, at + 1
        numbers.append((number | data[at] << shift) >> 1)
        at += 1
    return tuple(numbers[1:]) or (0,), data[at:]


def _fields(message: Message) -> Any:
    """A field that can be unset is then missing. Any other is 0, which Protobuf does not write."""
    kind = message.DESCRIPTOR
    if kind.full_name == "confluent.type.Decimal":
        return as_decimal(message.value, message.scale)
    if kind.file.name == "google/protobuf/wrappers.proto":
        return _value(kind.fields[0], message.value)
    if kind.file.package == "google.protobuf":
        return json_format.MessageToDict(message)
    return {field.name: _field(message, field) for field in kind.fields}


def _field(message: Message, field: FieldDescriptor) -> Any:
    content = getattr(message, field.name)
    if not field.is_repeated:
        is_unset = field.has_presence and not message.HasField(field.name)
        return None if is_unset else _value(field, content)
    if field.message_type and field.message_type.GetOptions().map_entry:
        values = field.message_type.fields_by_name["value"]
        return {str(key): _value(values, content[key]) for key in sorted(content)}
    return [_value(field, item) for item in content]


def _value(field: FieldDescriptor, content: Any) -> Any:
    if field.message_type:
        return _fields(content)
    if field.enum_type and content in field.enum_type.values_by_number:
        return field.enum_type.values_by_number[content].name
    return base64.b64encode(content).decode() if isinstance(content, bytes) else content


def _parse(name: str, source: str, files: Files) -> FileDescriptorProto:
    """Confluent's registry gives a descriptor in base64 when asked to. Others give .proto text."""
    try:
        file = FileDescriptorProto.FromString(base64.b64decode(source, validate=True))
    except (binascii.Error, ValueError):
        _add_built_ins(IMPORT.findall(source), files)
        file = _compile(source, files)
    _add_built_ins(list(file.dependency), files)
    file.name = name
    return file


def _add_built_ins(names: list[str], files: Files) -> None:
    def add(descriptor: FileDescriptor) -> None:
        for dependency in descriptor.dependencies:
            add(dependency)
        files.setdefault(descriptor.name, FileDescriptorProto.FromString(descriptor.serialized_pb))

    for match in filter(None, map(BUILT_IN.fullmatch, names)):
        package = match[1].replace("/", ".")
        home = "confluent_kafka.schema_registry." if package.startswith("confluent") else ""
        add(importlib.import_module(f"{home}{package}.{match[2]}_pb2").DESCRIPTOR)


def _compile(source: str, imports: Files) -> FileDescriptorProto:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / MAIN).write_text(source, encoding="utf-8")
        (folder / "in").write_bytes(FileDescriptorSet(file=imports.values()).SerializeToString())
        protoc = [sys.executable, "-m", "grpc_tools.protoc", "-I.", "--descriptor_set_in=in"]
        done = subprocess.run([*protoc, "-oout", MAIN], cwd=folder, capture_output=True, text=True)
        if done.returncode:
            raise ValueError(done.stderr.strip())
        return FileDescriptorSet.FromString((folder / "out").read_bytes()).file[0]
