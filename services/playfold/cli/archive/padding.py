"""Making a new history topic begin where an archive ends, so that positions stay Kafka's offsets.

Kafka can only append. So the offsets are taken up by empty records, which are then deleted. They
are written in transactions that abort, so whatever a reader of committed records finds among them
is someone else's, whichever run of the import wrote the rest.
"""

from contextlib import aclosing

from playfold.cli.archive.contents import Report
from playfold.cli.output import Refusal
from playfold.platform.kafka import Cluster, KafkaDown, Reader, Transactions

_PER_TRANSACTION = 500_000
_TRANSACTION_SECONDS = 60


def written_to(topic: str) -> Refusal:
    return Refusal(
        f"{topic} has records that this import did not write, and they are untouched. Stop its "
        "producers, and either import under another id with --as, or delete that topic."
    )


async def pad(
    cluster: Cluster, topic: str, history_id: str, end: int, writer: str, report: Report
) -> None:
    """Records that others append from `end` on stay, as the history's next events."""
    partition = topic, 0
    transactions = Transactions(cluster.clients, writer, seconds=_TRANSACTION_SECONDS)
    async with transactions:  # It aborts whatever an earlier run left open.
        _, checked, _ = await cluster.extent(topic)
        if checked > end:
            raise written_to(topic)
        with Reader(cluster.clients) as reader:
            while checked < end:
                if (filled := await cluster.end(partition)) == checked:
                    await transactions.pad(partition, min(end - filled, _PER_TRANSACTION))
                    filled = await cluster.end(partition)
                if filled == checked:
                    raise KafkaDown(f"write to {topic}", "it took none of the records")
                async with aclosing(reader.between(partition, checked, min(filled, end))) as read:
                    async for batch in read:
                        if batch.messages:
                            raise written_to(topic)
                        checked = batch.end
                # As it goes, since a history that dropped its old events may end far on.
                await _delete_before(cluster, topic, history_id, min(checked, end))
                report("Taking up offsets", min(checked, end), end)


async def _delete_before(cluster: Cluster, topic: str, history_id: str, position: int) -> None:
    now = await cluster.describe_one(topic)
    if now is None or now.id != history_id:
        raise Refusal(f"{topic} was deleted during the import. Run it again.")
    await cluster.delete_records((topic, 0), position)
