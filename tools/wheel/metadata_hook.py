"""Gives the whole package the metadata of the pure client, so that it is written once."""

import tomllib
from pathlib import Path
from typing import Any

from hatchling.metadata.plugin.interface import MetadataHookInterface


class ClientMetadata(MetadataHookInterface):  # type: ignore[misc]
    def update(self, metadata: dict[str, Any]) -> None:
        folder = self.config["client"]
        client = tomllib.loads(Path(self.root, folder, "pyproject.toml").read_text())["project"]
        del client["dynamic"]
        client["readme"] = f"{folder}/{client['readme']}"
        client["dependencies"] += self.config["more-dependencies"]
        metadata.update(client)
