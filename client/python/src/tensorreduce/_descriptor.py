"""Builds the messages and enums of reduce.proto from its compiled descriptor.

protoc's Python modules refuse a protobuf runtime older than themselves, and share one pool with any
that the user generates from another release of the contract. A descriptor in a pool of its own does
neither. `tools/bazel run //client/python:update_contract` writes it, and _contract.pyi.
"""

from importlib import resources
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.internal.enum_type_wrapper import EnumTypeWrapper


def load_contract() -> dict[str, object]:
    """The top-level names. Old runtimes crash unless every class is kept, imported ones too."""
    pool = descriptor_pool.DescriptorPool()
    compiled = resources.files(__package__).joinpath("_contract.binpb").read_bytes()
    names: dict[str, object] = {}
    for source in descriptor_pb2.FileDescriptorSet.FromString(compiled).file:
        pool.Add(source)
        # The contract comes after its imports.
        names["DESCRIPTOR"] = file = pool.FindFileByName(source.name)
        names |= {name: EnumTypeWrapper(enum) for name, enum in file.enum_types_by_name.items()}
        names |= {name: _class_of(message) for name, message in file.message_types_by_name.items()}
    return names


def _class_of(message: Any) -> type:
    made = message_factory.GetMessageClass(message)
    for nested in message.nested_types:
        setattr(made, nested.name, _class_of(nested))
    return made
