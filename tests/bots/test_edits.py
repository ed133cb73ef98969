from dataclasses import dataclass

import pytest

from playfold.bots.edits import compare, suggestions
from playfold.bots.texts import memory_text
from tests.harness.playbook import ok


@dataclass
class Language:
    opening: str
    by_name: str
    body: str
    signature: list
    own_line: str

    def mail(self, number, *, opening=None, end=()):
        return "\n".join([opening or self.opening, "", self.body.format(number), "", *end])

    def edit(self, kind, number):
        return {
            "opening": (self.mail(number), self.mail(number, opening=self.by_name)),
            "removed": (self.mail(number, end=self.signature), self.mail(number)),
            "added": (self.mail(number), self.mail(number, end=[self.own_line])),
        }[kind]

    def quoted(self, kind):
        lines = {"opening": [self.opening, self.by_name], "removed": self.signature}
        return [f"«{line}»" for line in lines.get(kind, [self.own_line])]


NORWEGIAN = Language(
    "Hei,", "God dag,", "Ordre {} er på vei.", ["Vennlig hilsen", "Postboten"], "Ha en fin søndag"
)
ENGLISH = Language(
    "Hi,", "Dear customer,", "Order {} has shipped.", ["Kind regards", "Mail bot"], "Best, the shop"
)


def suggested(*pairs, made=()):
    return suggestions([compare(*pair) for pair in pairs], made)


@pytest.mark.parametrize("language", [NORWEGIAN, ENGLISH], ids=["norwegian", "english"])
@pytest.mark.parametrize("kind", ["opening", "removed", "added"])
def test_three_edits_that_agree_give_one_card_once_and_two_give_none(bot, language, kind):
    made = [bot.edit(*language.edit(kind, number)) for number in range(5)]

    (card,) = bot.cards()
    assert made == [[], [], [card["id"]], [], []]
    assert (card["kind"], card["state"]) == ("memory", "open")
    assert card["why"].startswith("In 3 of your recent edits")
    assert all(quote in card["text"] and quote in card["why"] for quote in language.quoted(kind))
    assert "the user" in card["text"]
    assert bot.thread()[-1]["card"] == card["id"]


def card_of(bot):
    for number in range(3):
        bot.edit(*ENGLISH.edit("added", number))
    return bot.cards()[0]


def test_remembering_a_suggestion_saves_it_as_the_owners_and_deleting_it_erases_the_card(bot):
    card = card_of(bot)
    assert card["text"] not in bot.prompt()

    ok(bot.decide(card, "approve"))

    (memory,) = bot.memories()
    assert (memory["text"], memory["state"]) == (card["text"], "active")
    bot.forget(memory["id"])
    assert bot.edit(*ENGLISH.edit("added", 3)) == []
    assert ENGLISH.own_line not in str(bot.cards()) + str(bot.thread())


def test_saying_no_saves_nothing_and_the_suggestion_is_not_made_again(bot):
    ok(bot.decide(card_of(bot), "decline"))
    assert [bot.edit(*ENGLISH.edit("added", number)) for number in range(3)] == [[], [], []]
    assert bot.memories() == []


def test_only_the_last_twenty_edits_are_compared(bot):
    for number in range(2):
        bot.edit(*ENGLISH.edit("added", number))
    for number in range(18):
        bot.edit("Hi,\nOne", f"Hi,\nOne\nNote {number}")
    assert bot.edit(*ENGLISH.edit("added", 2)) == []


def test_an_edit_that_is_reported_again_counts_once(bot):
    assert [bot.edit(*ENGLISH.edit("added", 1), id="mail-1") for _ in range(3)] == [[], [], []]


def test_line_endings_and_trailing_spaces_are_no_edit():
    assert compare("Hei,\nTakk\n", "\ufeffHei,  \r\nTakk\t\r\n\r\n") is None


def test_an_opening_must_be_changed_the_same_way_every_time_it_was_drafted():
    agreeing = [ENGLISH.edit("opening", number) for number in range(3)]
    by_name = [(ENGLISH.mail(0), ENGLISH.mail(0, opening=f"Hi no. {n},")) for n in range(3)]

    assert suggested(ENGLISH.edit("added", 9), *agreeing) == []
    assert suggested(by_name[0], *agreeing) == []
    assert suggested(*by_name) == []
    assert len(suggested(NORWEGIAN.edit("added", 9), *agreeing)) == 1


def test_a_first_line_that_goes_with_nothing_in_its_place_is_a_removed_line():
    (one,) = suggested(*((f"Hi,\nOrder {n}", f"Order {n}") for n in range(3)))
    assert "leave out the line «Hi,»" in one.text


def test_lines_that_are_not_always_removed_together_get_a_card_each():
    pairs = [("Hi\nA\nB", "Hi")] * 3 + [("Hi\nA\nB", "Hi\nB")]
    assert [one.why for one in suggested(*pairs)] == [
        "In 4 of your recent edits you removed «A».",
        "In 3 of your recent edits you removed «B».",
    ]


def test_a_line_that_was_suggested_with_others_is_not_suggested_alone():
    pairs = [("Hi\nA\nB", "Hi")] * 3
    (both,) = suggested(*pairs)
    assert suggested(*pairs, ("Hi\nA", "Hi"), made=both.marks) == []


def test_every_suggestion_is_fit_to_be_a_memory():
    footer = [f"Clause {n} " + "x" * 150 for n in range(5)] + ["y" * 900, "hidden\u202e"]
    found = suggested(*[("\n".join(["Hi", *footer]), "Hi")] * 3)
    assert [memory_text(one.text).count("Clause") for one in found] == [2, 2, 1]


def test_a_line_put_before_a_first_line_that_was_also_touched_up_is_an_added_line():
    (one,) = suggested(
        *((f"order {n} has shiped", f"Hei,\nOrder {n} has shipped") for n in range(3))
    )
    assert "include the line «Hei,»" in one.text
