"""An ingest's copy of the catalog, which also remembers the sources that were removed."""

from playfold.engine.catalog.commands import COMMANDS, Command, RemoveSource
from playfold.engine.catalog.fold import Catalog
from playfold.engine.sources.route import Route
from playfold.platform.kafka import Cluster
from playfold.platform.kafka.command_log import CommandLog


class CatalogReader(CommandLog[Command]):
    def __init__(self, cluster: Cluster) -> None:
        self.catalog = Catalog()
        self._removed: set[tuple[str, str]] = set()
        """Each is the id of the command that created the playbook, and the source's topic."""
        super().__init__(cluster, cluster.names.catalog, COMMANDS, self._apply_to_catalog)

    def was_removed(self, route: Route) -> bool:
        return (self.catalog.playbook(route.playbook).created.id, route.topic) in self._removed

    def _apply_to_catalog(self, command: Command) -> None:
        if isinstance(command, RemoveSource):
            playbook = self.catalog.playbook(command.playbook)
            self._removed.add((playbook.created.id, playbook.source(command.name).topic))
        self.catalog.apply(command)
