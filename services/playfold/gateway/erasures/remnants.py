"""Naming what still holds an erasure's data once all has been done that can be."""

from collections.abc import AsyncIterator, Iterator

from playfold.engine.catalog.commands import Remnant
from playfold.engine.catalog.erasures import Erasure
from playfold.engine.catalog.model import RECALL, Build, Playbook, noun
from playfold.engine.events.terms import Terms
from playfold.engine.history.erasure_terms import ErasureTerms
from playfold.engine.history.history import History
from playfold.engine.views.records import build_key, changes_key
from playfold.gateway.context import GatewayContext
from playfold.gateway.erasures.search import ViewSearch
from playfold.platform.kafka.topics import bots_partition

_MAX_COUNTED = 1000
_REMEDY = "Save a version whose `migrate` leaves that out, or rebuild it with `--from-earliest`."


async def find_remnants(
    context: GatewayContext,
    playbook: Playbook,
    erasure: Erasure,
    stored: ErasureTerms,
    history: History,
) -> tuple[Remnant, ...]:
    """Their words are kept for ever, so they name things and never quote a term."""
    found = [
        *[one async for one in _of_views(context, playbook, erasure, stored)],
        *_of_definitions(playbook, stored.terms),
        *[one async for one in _of_bots(context, playbook, stored.terms)],
    ]
    listed = context.state.checkpoints.segments.get(playbook.id, {}).values()
    if any(e.location and (e.history_id != history.id or e.end <= history.start) for e in listed):
        why = "They lie before lost records, and were not searched. `--from-earliest` drops them."
        found.append(Remnant("Older segments", why))
    return tuple(found)


async def _of_views(
    context: GatewayContext, playbook: Playbook, erasure: Erasure, stored: ErasureTerms
) -> AsyncIterator[Remnant]:
    checkpoints = context.state.checkpoints
    replaced = {view.name for step in erasure.steps for view in step.views}
    for definition in playbook.active(RECALL):
        name, latest, why = definition.name, definition.builds[-1], None
        if any(checkpoints.of(one) for one in definition.builds if one.id in definition.tainted):
            why = "Its rebuild has stalled, so the old view is kept. Mend that, and erase again."
        elif name in replaced and latest.continues:
            left = await _left_in(context, playbook, latest, stored)
            why = left and f"It cannot be rebuilt whole, and {left}. {_REMEDY}"
        if why:
            yield Remnant(f"The view {name!r}", why)
        cursor = checkpoints.changes.get(changes_key(playbook.id, name))
        if definition.tainted and cursor and cursor.state == "failed":
            yield Remnant(f"The topic {cursor.topic}", "The folder cannot write to it.")


async def _left_in(
    context: GatewayContext, playbook: Playbook, build: Build, stored: ErasureTerms
) -> str | None:
    """What is left in a view that has lost the erased keys, if anything may be."""
    keying = (await context.engine.document(build.version.source)).keying
    search = ViewSearch(context, playbook, stored.terms)
    if count := await search.keys_holding(build, _MAX_COUNTED):
        many = f"{count:,}{' or more' * (count == _MAX_COUNTED)}"
        return f"a term is still in {many} of its keys" if keying else "it still holds a term"
    if keying and keying.by_subject:
        states = context.state.store(playbook).views(build_key(build), stored.found_subjects)
        if not any(states):
            return None
    return "it may still count what it folded of the erased events"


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
