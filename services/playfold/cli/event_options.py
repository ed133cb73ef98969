"""The options that say how to read a file of events, which `publish` and `try` share."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Annotated, BinaryIO, Literal

import typer

from playfold.engine.events.files import events_in_file
from playfold.engine.events.kcat import events_in_kcat_export

Format = Literal["json", "kcat"]

FileFormat = Annotated[
    Format, typer.Option(help="json: JSON, an array or JSON Lines. kcat: what `kcat -J` writes.")
]
EventType = Annotated[str | None, typer.Option(help="Make each plain value a new event's data.")]
EventSource = Annotated[
    str | None, typer.Option(help="The source of those events. For kcat, it is the topic.")
]
Skip = Annotated[int | None, typer.Option(metavar="N", min=0, help="Leave out the first N events.")]


@dataclass(frozen=True, slots=True)
class ReadOptions:
    """`--format`, `--type` and `--source`. A wrong combination is a usage error."""

    format: Format = "json"
    type: str | None = None
    source: str | None = None

    def __post_init__(self) -> None:
        if self.format == "kcat" and self.source is not None:
            message = "With --format kcat, the source is /topics/ and each record's topic."
            raise typer.BadParameter(message, param_hint="--source")
        if self.format == "json" and (self.type is None) != (self.source is None):
            message = "Give both or neither. Only with --format kcat is --type enough."
            raise typer.BadParameter(message, param_hint="--type and --source")
        for option, text in (("--type", self.type), ("--source", self.source)):
            # Python gives an argument's bytes that are not UTF-8 as lone surrogates.
            if text is not None and (not text or text.encode(errors="replace").decode() != text):
                raise typer.BadParameter("Give UTF-8 text that is not empty.", param_hint=option)

    def read(
        self, stream: BinaryIO, new_id: Callable[[], str], *, announced: bool
    ) -> Iterator[tuple[int, bytes]]:
        """Yields each event's line number and its JSON. Raises `BadEventFile`."""
        if self.format == "kcat":
            return events_in_kcat_export(stream, type=self.type, announced=announced)
        wrap = (self.type, self.source) if self.type and self.source else None
        return events_in_file(stream, wrap=wrap, new_id=new_id, announced=announced)
