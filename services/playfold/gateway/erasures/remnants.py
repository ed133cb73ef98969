"""Naming what still holds an erasure's data once all has been done that can be."""

from collections.abc import AsyncIterator, Iterator

from playfold.engine.catalog.commands import Remnant
from playfold.engine.catalog.erasures import Erasure
from playfold.engine.catalog.model import RECALL, Definition, Playbook, noun
from playfold.engine.events.terms import Terms
from playfold.engine.history.history import History
from playfold.engine.views.records import KeyedHead, changes_key
from playfold.gateway.context import GatewayContext
from playfold.gateway.erasures.search import ViewSearch
from playfold.platform.kafka.topics import bots_partition

_MAX_COUNTED = 1000
_REMEDY = "Save a version whose `migrate` leaves that out, or rebuild it with `--from-earliest`."


async def find_remnants(
    context: GatewayContext, playbook: Playbook, erasure: Erasure, terms: Terms, history: History
) -> tuple[Remnant, ...]:
    """Their words are kept for ever, so they name things and never quote a term."""
    found = [
        *[one async for one in _of_views(context, playbook, erasure, terms)],
        *_of_definitions(playbook, terms),
        *[one async for one in _of_bots(context, playbook, terms)],
    ]
    listed = context.state.checkpoints.segments.get(playbook.id, {}).values()
    if any(e.location and (e.history_id != history.id or e.end <= history.start) for e in listed):
        why = "They lie before lost records, and were not searched. `--from-earliest` drops them."
        found.append(Remnant("Older segments", why))
    return tuple(found)


async def _of_views(
    context: GatewayContext, playbook: Playbook, erasure: Erasure, terms: Terms
) -> AsyncIterator[Remnant]:
    checkpoints, search = context.state.checkpoints, ViewSearch(context, playbook, terms)
    replaced = {view.name for step in erasure.steps for view in step.views}
    for definition in playbook.active(RECALL):
        if definition.name not in replaced:
            continue
        if why := await _why_not_clean(context, definition, search):
            yield Remnant(f"The view {definition.name!r}", why)
        cursor = checkpoints.changes.get(changes_key(playbook.id, definition.name))
        if cursor and cursor.state == "failed":
            yield Remnant(f"The topic {cursor.topic}", "The folder cannot write to it.")


async def _why_not_clean(
    context: GatewayContext, definition: Definition, search: ViewSearch
) -> str | None:
    checkpoints, latest = context.state.checkpoints, definition.builds[-1]
    if any(checkpoints.of(one) for one in definition.builds if one.id in definition.tainted):
        return "Its rebuild has stalled, so the old view is kept until that is mended."
    if not latest.continues:
        return None
    if not isinstance(checkpoints.of(latest), KeyedHead):
        holds = await search.keys_holding(latest, 1)
        what = "holds a term" if holds else "counts what it folded of the erased events"
        return f"It cannot be rebuilt whole and has no keys, so it still {what}. {_REMEDY}"
    if count := await search.keys_holding(latest, _MAX_COUNTED):
        many = f"{count:,}{' or more' * (count == _MAX_COUNTED)}"
        return f"It cannot be rebuilt whole, and a term is in {many} of its other keys. {_REMEDY}"
    return None


def _of_definitions(playbook: Playbook, terms: Terms) -> Iterator[Remnant]:
    for definition in playbook.definitions.values():
        if any(terms.all.in_text(version.source) for version in definition.versions):
            what = f"The {noun(definition.type)} {definition.name!r}"
            yield Remnant(what, "Its source holds a term, and the catalog is kept for ever.")


async def _of_bots(
    context: GatewayContext, playbook: Playbook, terms: Terms
) -> AsyncIterator[Remnant]:
    await context.bots.sync(playbook.id)
    await context.bots.reader.texts.sync(bots_partition(playbook.id))
    for name in list(context.bots.bots.playbooks.get(playbook.id, ())):
        if any(map(terms.all.in_text, context.bots.reader.texts.of(playbook.id, name).values())):
            why = "One of its texts holds a term. `playfold forget` erases a memory."
            yield Remnant(f"The bot {name!r}", why)
