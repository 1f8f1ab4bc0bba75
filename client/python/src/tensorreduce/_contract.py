"""The messages and enums of reduce.proto. Their types are in _contract.pyi."""

from ._descriptor import load_contract

globals().update(load_contract())
