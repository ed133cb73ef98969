from functools import partial

import pytest

from playfold.agents.bots.commands import TEXTS, Text
from playfold.agents.bots.texts import text_key
from playfold.cli.local.broker import LocalKafka
from playfold.platform.kafka.topics import bots_partition
from tests.harness.bots import Bot
from tests.harness.deployment import Deployment
from tests.harness.files import files_holding
from tests.harness.playbook import ok, patiently, refusal
from tests.harness.waiting import eventually


def holding(folder, text):
    """The folders under this one that have a file with the text in it."""
    return {file.parent.name for file in files_holding(folder, text)}


@pytest.mark.slow
def test_a_deleted_text_leaves_the_brokers_files_and_an_outage_never_fakes_a_save(tmp_path):
    with (
        LocalKafka(tmp_path / "kafka", properties={"log.cleaner.backoff.ms": "200"}) as kafka,
        Deployment(kafka.bootstrap, tmp_path, erasure_seconds=1, cache_dir=tmp_path) as deployment,
    ):
        gateways = [one.url for one in deployment.start("gateway", "gateway")]
        bot = Bot(deployment.playbook("shop"))
        texts, partition = f"{deployment.prefix}texts", bots_partition("shop")
        kept, deleted, replaced = map(bot.add, ["kept-text", "erased-secret", "erased-wording"])
        held = bot.run("webhook").add("held-secret")
        # What a gateway leaves that dies between storing a text and storing its command.
        producer, orphan = deployment.producer(), text_key("shop", "mail", 5, "lost")
        producer.produce(texts, TEXTS.encode(Text("erased-orphan")), orphan, partition)
        producer.flush()
        assert "erased-secret" in bot.prompt(at=gateways[1])
        assert holding(tmp_path, "erased-secret") == {f"{texts}-{partition}"}

        bot.forget(deleted["id"])
        bot.forget(held["id"])
        bot.update(replaced["id"], "new-wording")

        for at in gateways:
            for route in ("/prompt", "/memories", "/thread", "/cards"):
                assert "secret" not in bot.ask("GET", route, at=at).text
        eventually(lambda: holding(tmp_path, "erased-"), lambda found: not found)
        assert all(".runs-" in name for name in holding(tmp_path, "held-secret"))
        assert holding(tmp_path, kept["text"])

        kafka.nodes[0].kill()
        assert refusal(bot.ask("POST", "/memories", {"text": "late-text"})) == (503, "kafka")
        kafka.start_node(0)

        for at in gateways:
            ok(patiently(partial(bot.ask, "POST", "/memories", {"text": "late-text"}, at=at), 120))
        assert [one["text"] for one in bot.memories()] == ["kept-text", "new-wording", "late-text"]
