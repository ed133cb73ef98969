import pytest

from playfold.engine.events.wrapping.options import SourceOptions
from playfold.engine.sources.route import Route
from playfold.ingest.batch import Batch
from playfold.ingest.cursor import CURSORS, Cursor, Watermarks, accepted, loss, widened
from playfold.platform.kafka import topics
from playfold.platform.kafka.topics import Names
from playfold.platform.problems import InvalidInput
from playfold.platform.settings import Settings

ROUTE, NAMES = Route("shop", "orders"), Names("p.")
CURSOR = Cursor("topic", "history", (5, 9), 14, "order")


def test_trimming_up_to_the_cursor_and_adding_a_partition_lose_nothing():
    watermarks = Watermarks("topic", "history", [5, 0, 0], [5, 12, 4])
    assert loss(ROUTE, CURSOR, watermarks) is None
    assert widened(CURSOR, watermarks).positions == (5, 9, 0)
    assert watermarks.lag(widened(CURSOR, watermarks)) == 7


@pytest.mark.parametrize(
    ("watermarks", "words", "positions"),
    [
        (Watermarks("topic", "history", [7, 0], [9, 9]), "offsets 5 to 6 of partition 0", (7, 9)),
        (Watermarks("topic", "history", [0, 0, 2], [5, 9, 3]), "0 to 1 of partition 2", (5, 9, 2)),
        (Watermarks("topic", "history", [0, 0], [5, 8]), "up to 9, and now ends at 8", (5, 8)),
        (Watermarks("topic", "history", [20] * 9, [20] * 9), "; and 4 more)", (20,) * 9),
        (Watermarks("new", "history", [0], [50]), "orders was recreated", (0,)),
        (Watermarks("topic", "new", [1, 0], [5, 9]), "history of shop was recreated", (1, 0)),
    ],
)
def test_a_loss_is_named_and_accepting_it_moves_only_what_must_move(watermarks, words, positions):
    assert words in loss(ROUTE, CURSOR, watermarks)
    assert accepted(CURSOR, watermarks).positions == positions
    assert loss(ROUTE, accepted(CURSOR, watermarks), watermarks) is None


def test_each_accepted_recreation_of_the_topic_is_counted_and_stored():
    once = accepted(CURSOR, Watermarks("new", "history", [0], [5]))
    twice = accepted(CURSORS.decode(CURSORS.encode(once)), Watermarks("newer", "history", [0], [5]))
    assert (once.recreations, twice.recreations, twice.copied, twice.type) == (1, 2, 14, "order")


def test_a_batch_moves_the_partitions_that_it_read_even_past_one_that_it_did_not():
    assert Batch(positions={1: 10, 3: 2}).after(CURSOR).positions == (5, 10, 0, 2)


@pytest.mark.parametrize(
    ("topic", "type", "words"),
    [
        ("p.playbook.shop", None, "own history"),
        ("p.cursors", None, "Playfold's own records"),
        ("p.texts", None, "Playfold's own records"),
        ("__consumer_offsets", None, "Kafka's own records"),
        ("^orders.*", None, "not the name of one topic"),
        ("", None, "not the name of one topic"),
        ("orders", "", "1 to 256"),
        ("orders", "t" * 257, "1 to 256"),
        ("orders", "\udcff", "printable"),
        ("orders", "memory_added", "only Playfold announces"),
    ],
)
def test_a_route_that_cannot_work_is_refused(topic, type, words):
    with pytest.raises(InvalidInput, match=words):
        Route("shop", topic, SourceOptions(type)).check(NAMES)


@pytest.mark.parametrize(
    "topic", ["catalog", "views", "bots", "bot-runs", "texts", "jobs", "runs", "cursors", "sources"]
)
def test_each_of_playfolds_own_topics_is_refused(topic):
    with pytest.raises(InvalidInput, match="Playfold's own records"):
        Route("shop", f"p.{topic}").check(NAMES)


def test_every_topic_that_a_service_creates_is_one_of_playfolds_own():
    makers = [maker for name, maker in vars(topics).items() if name.startswith("for_")]
    created = {spec.name for maker in makers for spec in maker(Settings(topic_prefix="p."))}
    assert created == NAMES.own_topics()


def test_a_topic_that_is_given_a_name_later_is_refused_too():
    class Later(Names):
        @property
        def later(self):
            return f"{self.prefix}later"

    with pytest.raises(InvalidInput, match="Playfold's own records"):
        Route("shop", "p.later").check(Later("p."))
    Route("shop", "p.folder").check(Later("p."))


def test_histories_may_be_chained_but_not_in_a_circle():
    chain = ["two/p.playbook.one", "three/p.playbook.two"]
    assert Route("three", "p.playbook.one").cycle(NAMES, chain) is None
    assert "circle" in Route("one", "p.playbook.three").cycle(NAMES, chain)
