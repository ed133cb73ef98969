"""Tests a proposal on a bot's last runs: chooses the runs, and sums up their replays.

A plan and a result are kept only as a run's record, which expires. They are JSON that other
releases read, so give any new field a default. A plan holds no text of the bot's, and a result has
references in place of its memories.
"""

import json
import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal

from playfold.agents.bots.commands import TestCard
from playfold.agents.bots.model import Card
from playfold.agents.bots.prompt import prompt
from playfold.agents.bots.recordings import recording_key
from playfold.agents.bots.references import References, rewrite_value
from playfold.agents.bots.replay_tools import Action, OwnTools, ReplayTools
from playfold.agents.bots.transaction import BotTransaction
from playfold.engine.events.times import format_time
from playfold.platform.problems import Conflict
from playfold.platform.strict_json import dump_json

REHEARSAL = "rehearsal"
"""The type of its job."""
RUNS_REPLAYED = 3
MAX_SHOWN_ACTIONS = 50
MAX_SHOWN_ARGUMENTS = 4_000
MAX_SHOWN_OUTPUT = 16_000


@dataclass(frozen=True, slots=True)
class Recording:
    """The key, partition and range of offsets of a run's records on the runs topic."""

    run_id: str
    key: str
    partition: int
    start: int
    end: int
    began: int | None = None


@dataclass(frozen=True, slots=True)
class Plan:
    """The input of a test's job: which runs to replay, on which model, with which instructions."""

    model: str
    runs: tuple[Recording, ...]
    tools: OwnTools
    proposal: str | None = None
    """The key of the proposed instructions."""
    instructions: str = ""
    """Only in a plan that 0.1.0 stored, which has the whole prompt in place of `proposal`."""


@dataclass(frozen=True, slots=True)
class Conduct:
    """What an agent did in a run, or in its replay."""

    output: Any
    actions: tuple[Action, ...]


@dataclass(frozen=True, slots=True)
class Replay:
    run_id: str
    same: bool
    original: Conduct
    replay: Conduct
    unanswered_reads: int
    detail: str | None = None
    """Why the replay was stopped early, if it was."""
    started_at: str | None = None
    """When the original run started."""
    input: Any = None


@dataclass(frozen=True, slots=True)
class CardTest:
    state: Literal["running", "done", "failed"]
    summary: str
    """Holds no text from a run, so an agent may read it."""
    same: int = 0
    otherwise: int = 0
    detail: str | None = None
    replays: tuple[Replay, ...] = ()


RUNNING = CardTest("running", "The new instructions are being tested on the last runs.")
UNKNOWN = CardTest("running", "The state of the test can't be read just now.")
UNREADABLE = CardTest("failed", "The test's record needs a newer release of the gateway.")
EXPIRED = CardTest("failed", "The result of the test has expired.")


def failed(detail: str) -> CardTest:
    return CardTest("failed", "The new instructions could not be tested.", detail=detail)


def plan_for(transaction: BotTransaction, card: Card, tools: OwnTools) -> Plan:
    bot = transaction.bot
    if card.kind != "instructions":
        raise Conflict("unworkable", f"Only instructions can be tested, and {card.id} is a memory.")
    if card.state != "open":
        raise Conflict("stale", f"The card {card.id} is already {card.state}.")
    if not bot.model:
        raise Conflict(
            "unworkable",
            f"The bot {bot.name!r} has no `model` to replay its runs on. Save it with one.",
        )
    runs = [
        Recording(
            run.id,
            recording_key(bot.playbook, bot.name, run.id),
            run.opened.partition,
            run.opened.start,
            run.end,
            run.opened.time,
        )
        for run in reversed(bot.runs.ended)
        if run.id != card.run and run.end is not None
    ]
    return Plan(bot.model, tuple(runs[:RUNS_REPLAYED]), tools, card.text)


def prompt_for(transaction: BotTransaction, proposal: str) -> str:
    """The prompt that the agent would start with now, were the proposal approved."""
    if proposal not in transaction.texts:
        raise Conflict("stale", "The proposal has been erased.")
    approved = replace(transaction.bot, instructions=proposal, stale_proposal=None)
    return prompt(replace(transaction, bot=approved))


def job_id(card: Card, plan: Plan) -> str:
    """An id that racing requests share. No caller can guess it, as it depends on a text's key."""
    parts = [card.text, card.rehearsal, plan.model, *(run.run_id for run in plan.runs)]
    return str(uuid.uuid5(uuid.NAMESPACE_URL, json.dumps(parts)))


def link_test(transaction: BotTransaction, id: str, previous: str | None, job: str) -> None:
    """Links the card to its test's job, unless another test has started since `previous`."""
    if transaction.bot.card(id).rehearsal == previous:
        transaction.amend(TestCard, card=id, rehearsal=job)


def judged(
    run: Recording,
    replay_tools: ReplayTools,
    output: str,
    unfinished: str | None,
    references: References,
) -> Replay:
    """Compares a replay with its run. A replay that was stopped early counts as different."""
    whole = Replay(
        run.run_id,
        replay_tools.same and not unfinished,
        Conduct(replay_tools.original_output, tuple(replay_tools.original[:MAX_SHOWN_ACTIONS])),
        Conduct(output, tuple(replay_tools.asked[:MAX_SHOWN_ACTIONS])),
        replay_tools.unanswered,
        unfinished,
        format_time(run.began) if run.began else None,
        replay_tools.input,
    )
    # References go in first, since a memory that is cut in two would not be recognised.
    return _shortened(_rewritten(whole, references.insert))


def concluded(replays: Sequence[Replay], lost: Sequence[str]) -> CardTest:
    """Sums up a test. `lost` are the chosen runs whose records could not be used."""
    same = sum(replay.same for replay in replays)
    otherwise = len(replays) - same
    last = "run" if len(replays) == 1 else f"{len(replays)} runs"
    summary = (
        f"The new instructions, against the last {last}: "
        f"{same} did the same as before, {otherwise} did otherwise."
        if replays
        else "There was no run to test the new instructions on."
    )
    detail = f"Left out, since the record has expired or is too large: {', '.join(lost)}."
    return CardTest("done", summary, same, otherwise, detail if lost else None, tuple(replays))


def rewritten_test(test: CardTest, rewrite: Callable[[bytes], bytes]) -> CardTest:
    """The result with each JSON value in which a memory may be quoted passed through `rewrite`."""
    replays = tuple(_rewritten(replay, rewrite) for replay in test.replays)
    return replace(test, detail=rewrite_value(test.detail, rewrite), replays=replays)


def _rewritten(replay: Replay, rewrite: Callable[[bytes], bytes]) -> Replay:
    change = partial(rewrite_value, rewrite=rewrite)
    return _mapped(replay, change, change)


def _shortened(replay: Replay) -> Replay:
    """Shortens a replay for display. The comparison was made on the full values."""
    return _mapped(
        replay, partial(_within, MAX_SHOWN_ARGUMENTS), partial(_within, MAX_SHOWN_OUTPUT)
    )


def _mapped(replay: Replay, given: Callable[[Any], Any], output: Callable[[Any], Any]) -> Replay:
    """Applies `given` to the input and each action's arguments, and `output` to both outputs."""
    original, played = (
        Conduct(output(did.output), tuple(Action(a.tool, given(a.arguments)) for a in did.actions))
        for did in (replay.original, replay.replay)
    )
    return replace(replay, input=given(replay.input), original=original, replay=played)


def _within(limit: int, value: Any) -> Any:
    """Cuts a value to `limit` bytes. An object, such as a mail, first has its long texts cut."""
    if isinstance(value, str):
        return _cut(limit, value)
    if isinstance(value, dict) and len(dump_json(value)) > limit:
        value = {k: _cut(limit // 2, v) if isinstance(v, str) else v for k, v in value.items()}
    whole = json.dumps(value, ensure_ascii=False)
    return value if (shown := _cut(limit, whole)) == whole else shown


def _cut(limit: int, text: str) -> str:
    # A half of a surrogate pair can't be written as UTF-8, so it is shown as its escape.
    raw = text.encode(errors="backslashreplace")
    return raw[:limit].decode(errors="ignore") + "…" * (len(raw) > limit)
