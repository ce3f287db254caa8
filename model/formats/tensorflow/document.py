"""What the binary and the text form of a graph have in common."""

from __future__ import annotations

from pathlib import Path

from ...core.document import Document
from .dialect import TensorFlowDialect
from .files.checkpoint import Checkpoint, checkpoint_keys
from .format import TENSORFLOW
from .graph.network import Network
from .graph.pruning import VARIABLES


class GraphDocument(Document):
    format = TENSORFLOW
    path: Path | None
    network: Network
    graph_dialect: TensorFlowDialect

    def adopt(self, network: Network, *, is_saved_model: bool = False) -> None:
        """Sets the scope and the dialect."""
        self.network, self.scope = network, network.scope
        has_variables = any(node.op in VARIABLES for node in network.nodes.values())
        self.dialect = self.graph_dialect = TensorFlowDialect(
            Checkpoint.beside(self.path if has_variables else None, is_saved_model),
            checkpoint_keys(network.nodes) if has_variables else {},
            network.functions,
            is_text=self.contents is None,
        )

    def outside_data(self) -> str | None:
        link = self.graph_dialect.checkpoint.link_out
        return link.name if link else None

    def data_files(self) -> list[Path]:
        return self.graph_dialect.checkpoint.files
