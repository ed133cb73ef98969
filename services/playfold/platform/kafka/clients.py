"""How every Kafka client is configured, and the thread that its blocking calls run on."""

import asyncio
import logging
import re
from collections.abc import Callable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Any, TypeVar

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, Producer
from confluent_kafka.admin import AdminClient

from playfold.platform.kafka.msk_iam import MskIam, NoToken
from playfold.platform.problems import CannotStart, Unavailable
from playfold.platform.settings import Settings

MAX_RECORD_BYTES = 4 << 20

_POLL_SECONDS = 0.1
_POLLS = 10

T = TypeVar("T")
Config = Mapping[str, Any]

# librdkafka calls it an authentication error when a client is closed while it is signing in.
_is_interrupted_sign_in = re.compile(
    r"SaslAuthenticateRequest failed: Local: Broker transport failure \(after \d+ms in state DOWN"
).search

log = logging.getLogger("playfold.kafka")
log.addFilter(lambda record: not _is_interrupted_sign_in(record.getMessage()))


class KafkaDown(Unavailable):
    """Kafka did not do what was asked, and may or may not have done part of it. Back off."""

    def __init__(self, doing: str, cause: KafkaException | KafkaError | str) -> None:
        error = cause.args[0] if isinstance(cause, KafkaException) else cause
        words = error.str() if isinstance(error, KafkaError) else error
        super().__init__("kafka", f"Kafka could not {doing}: {words}.")
        self.denied = (
            isinstance(error, KafkaError) and error.code() == KafkaError.TOPIC_AUTHORIZATION_FAILED
        )
        """Whether Kafka answered, and refused this client the topic."""


class Clients:
    """Makes clients. The operator's settings override `tuning`, but never what is `required`."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        region = settings.msk_iam_region
        self._iam = MskIam(region, settings.librdkafka) if region else None

    def admin(self, on_error: Callable[[KafkaError], None]) -> AdminClient:
        return self._make(AdminClient, {"log_level": 0}, {"error_cb": on_error})

    def consumer(self, tuning: Config, required: Config) -> Consumer:
        return self._make(
            Consumer,
            {"logger": log, "fetch.wait.max.ms": 100, **tuning},
            {"enable.auto.commit": False, "isolation.level": "read_committed", **required},
        )

    def producer(self, tuning: Config, required: Config) -> Producer:
        return self._make(
            Producer,
            {"logger": log, "linger.ms": 1, "compression.type": "lz4", **tuning},
            {"acks": "all", "enable.idempotence": True, **required},
        )

    def _make(self, client: Callable[[dict[str, Any]], T], tuning: Config, required: Config) -> T:
        config = {
            "client.id": "playfold",
            "reconnect.backoff.max.ms": 1000,
            "socket.nagle.disable": True,
            "enable.metrics.push": False,
            **tuning,
            **self.settings.librdkafka,
            "bootstrap.servers": self.settings.bootstrap,
            "message.max.bytes": MAX_RECORD_BYTES,
            "allow.auto.create.topics": False,
            **required,
        }
        try:
            return self._iam.make(client, config) if self._iam else client(config)
        except NoToken as error:
            raise KafkaDown("be given an IAM token", str(error)) from None
        except KafkaException as error:
            raise CannotStart(f"Check PLAYFOLD_KAFKA_*: {error.args[0].str()}") from None


class ClientThread:
    """One client's thread. Calls run in order, and finish even if their caller is cancelled."""

    def __init__(self, name: str) -> None:
        self._executor = ThreadPoolExecutor(1, thread_name_prefix=name)
        self._latest: object = None
        self._running: object = None

    async def call(self, function: Callable[..., T], *arguments: Any) -> T:
        return await asyncio.wrap_future(self._submit(partial(function, *arguments)))

    def finish(self, last: Callable[[], object]) -> None:
        """Runs a last call after those under way, without waiting for it."""
        self._submit(last)
        self._executor.shutdown(wait=False)

    def poll(self, consumer: Consumer, enough: Callable[[], object]) -> Message | None:
        """Within a call: waits up to a second for a message, without waking the event loop.

        It stops early once `enough()` is true, or another call is queued.
        """
        for _ in range(_POLLS):
            message = consumer.poll(_POLL_SECONDS)
            if message is not None or enough() or self._running is not self._latest:
                break
        return message

    def _submit(self, call: Callable[[], T]) -> Future[T]:
        def run() -> T:
            self._running = call
            return call()

        self._latest = call
        return self._executor.submit(run)
