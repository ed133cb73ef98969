"""The limits, and the races that are hard to arrange between real gateways."""

from itertools import count

import pytest

from playfold.bots import cards, memory
from playfold.bots.commands import COMMANDS, OpenRun
from playfold.bots.desk import Author, Desk
from playfold.bots.fold import Bots, Overtaken
from playfold.bots.model import Bot
from playfold.bots.texts import unwanted
from playfold.problems import Conflict

OWNER, STRAY = Author("owner", is_agent=False), Author("stray", is_agent=True)


class Log:
    def __init__(self):
        self.bots, self.texts, self.ids = Bots(), {}, map(str, count())
        self.do(cards.instruct, "Be brief.", None, None)
        self.bot = self.bots.bot("shop", "mail")

    def decide(self, rule, *arguments, author=OWNER):
        bot = self.bots.find("shop", "mail") or Bot("shop", "mail")
        desk = Desk(bot, self.texts, author, 0, self.ids.__next__)
        outcome = rule(desk, *arguments)
        self.texts |= desk.written
        return desk.amendment, outcome

    def do(self, rule, *arguments, author=OWNER):
        amendment, outcome = self.decide(rule, *arguments, author=author)
        if amendment:
            self.bots.apply(COMMANDS.decode(COMMANDS.encode(amendment)))
        return outcome

    def erasable(self):
        return [self.texts[key] for key in unwanted(self.bots, list(self.texts))]


def test_a_bot_keeps_200_memories_in_use_and_200_held_and_loses_none_at_the_limit():
    log = Log()
    in_use = [log.do(memory.add, f"Fact {n}") for n in range(200)]
    held = [log.do(memory.add, f"Held {n}", author=STRAY) for n in range(200)]

    for rule, arguments, author in [
        (memory.add, ["One more"], OWNER),
        (memory.add, ["One more"], STRAY),
        (memory.accept, [held[0].id, held[0].digest], OWNER),
    ]:
        with pytest.raises(Conflict, match="which is the limit"):
            log.do(rule, *arguments, author=author)

    log.do(memory.forget, in_use[0].id)
    assert log.do(memory.accept, held[0].id, held[0].digest).state == "active"


def test_a_write_that_was_given_up_and_lands_after_its_repeat_leaves_one_memory():
    log = Log()
    late, _ = log.decide(memory.add, "Fact")
    assert log.erasable() == []

    log.do(memory.add, "Fact")

    with pytest.raises(Overtaken):
        log.bots.apply(late)
    assert len(log.bot.memories) == 1
    assert unwanted(log.bots, list(log.texts)) == [late.text]


def test_an_accept_that_races_a_rewording_loses():
    log = Log()
    held = log.do(memory.add, "Harmless", author=STRAY)
    accepting, _ = log.decide(memory.accept, held.id, held.digest)

    log.do(memory.update, held.id, "Planted", author=STRAY)

    with pytest.raises(Overtaken):
        log.bots.apply(accepting)
    assert log.bot.memories == {}


def test_accepting_an_update_to_what_another_memory_says_leaves_one():
    log = Log()
    first, second = log.do(memory.add, "One"), log.do(memory.add, "Two")
    held = log.do(memory.update, first.id, "Two", author=STRAY)

    assert log.do(memory.accept, held.id, held.digest) == second
    assert log.do(memory.memories) == [second]


def test_deleting_a_memory_erases_the_changes_that_are_held_against_it():
    log = Log()
    original = log.do(memory.add, "Code 1")
    log.do(memory.update, original.id, "Code 1, or else 2", author=STRAY)

    log.do(memory.forget, original.id)

    assert log.erasable() == ["Code 1", "Code 1, or else 2"]


def test_runs_that_a_host_never_ends_expire_and_make_room():
    log = Log()

    def open_run(id, time):
        log.bots.apply(
            OpenRun(id, time, "host", "shop", "mail", id, "user", False, id, time + 10, 2, 0, 0)
        )

    open_run("a", 0)
    open_run("b", 5)
    with pytest.raises(Conflict, match="open runs"):
        open_run("c", 9)
    open_run("c", 10)

    assert [run.id for run in log.bot.runs.values()] == ["b", "c"]
