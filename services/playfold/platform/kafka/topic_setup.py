"""Creating topics and correcting their settings, as far as the cluster's policy allows."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Mapping
from concurrent.futures import Future
from typing import Any, cast

from confluent_kafka import KafkaError, KafkaException
from confluent_kafka.admin import (
    AdminClient,
    AlterConfigOpType,
    ConfigEntry,
    ConfigResource,
    ConfigSource,
    ResourceType,
)
from confluent_kafka.cimpl import NewTopic

from playfold.platform.kafka.clients import KafkaDown
from playfold.platform.kafka.topic_settings import (
    COMPACTION_LAG,
    ERASURE,
    IN_SYNC,
    POLICY,
    TUNING,
    choices,
    differing,
    listed,
    needed,
    unreported,
)
from playfold.platform.problems import Conflict

REFUSALS = (KafkaError.POLICY_VIOLATION, KafkaError.INVALID_CONFIG, KafkaError.INVALID_REQUEST)
"""The errors with which clusters refuse a setting. Each words them in its own way."""

_SECONDS = 5.0
_OF_THE_TOPIC = ConfigSource.DYNAMIC_TOPIC_CONFIG

Config = Mapping[str, str]
Replies = Callable[[Mapping[Any, Future[Any]]], Awaitable[dict[Any, Any]]]

log = logging.getLogger(__name__)


def alteration(name: str, config: Mapping[str, str | None]) -> ConfigResource:
    """A request to set these settings of a topic, and leave its others. None is the default."""
    setting, unsetting = AlterConfigOpType.SET, AlterConfigOpType.DELETE
    entries = [
        ConfigEntry(key, value or "", incremental_operation=setting if value else unsetting)
        for key, value in config.items()
    ]
    return ConfigResource(ResourceType.TOPIC, name, incremental_configs=entries)


def reported(entries: Mapping[str, ConfigEntry]) -> dict[str, str]:
    """The values in a description of a topic's settings. Brokers may leave any of them out."""
    values = {key: entry.value for key, entry in entries.items() if entry.value is not None}
    if values.get("compression.type") == "none":  # Redpanda's word for it.
        values["compression.type"] = "uncompressed"
    return values


class TopicSetup:
    """Raises `KafkaDown` if the brokers do not answer, or refuse a setting that is needed."""

    def __init__(self, admin: AdminClient, replies: Replies) -> None:
        """`replies` waits for the admin client's futures, and gives their results or errors."""
        self._admin = admin
        self._replies = replies
        self._logged: set[str] = set()

    async def create(self, name: str, partitions: int, replicas: int, wanted: Config) -> bool:
        """False if another client created it first. Follow it with `correct`."""

        async def ask(config: Config, *, trial: bool = True) -> KafkaError | None:
            topic = NewTopic(name, partitions, replicas, config=dict(config))
            return await self._error(
                self._admin.create_topics(
                    [topic], validate_only=trial, request_timeout=2 * _SECONDS
                )
            )

        async def refusal(config: Config) -> KafkaError | None:
            error = await ask(config)
            if error and error.code() not in (*REFUSALS, KafkaError.TOPIC_ALREADY_EXISTS):
                raise KafkaDown(f"create {name}", error)
            return error if error and error.code() in REFUSALS else None

        config = {**wanted, IN_SYNC: str(min(2, replicas))}
        error = await ask(config, trial=False)
        if error and error.code() in REFUSALS:
            error = await ask(await _accepted(name, config, refusal), trial=False)
        if error and error.code() != KafkaError.TOPIC_ALREADY_EXISTS:
            raise KafkaDown(f"create {name}", error)
        return not error

    async def correct(self, name: str, replicas: int, wanted: Config, *, new: bool) -> None:
        """Sets what differs, and logs what the topic has to do without.

        A `new` topic is checked too, since a cluster may drop a setting without refusing it.
        """
        actual = reported(await self._settings_of(name))
        wrong = differing(wanted, actual, replicas)
        if POLICY in wrong:
            raise Conflict(
                "taken",
                f"The topic {name} exists with cleanup.policy={actual[POLICY]}, so it "
                f"may have lost records. It needs {wanted[POLICY]}: delete it, or use "
                "another name.",
            )
        if (needs := needed(wrong)) and (error := await self._alter(name, needs)):
            raise KafkaDown(f"set {listed(needs)} on {name}", error)
        actual |= needs
        for key in ERASURE.intersection(wrong):
            actual[key] = await self._best_of(name, key, wanted[key], actual[key])
        self._log_gaps(name, wanted, actual, new=new)

    async def lower(self, name: str, key: str, value: str) -> dict[str, str]:
        """Lowers a setting that is at the brokers' default, if it may. Gives all the settings."""
        entries = await self._settings_of(name)
        actual = reported(entries)
        is_default = key in actual and ConfigSource(entries[key].source) != _OF_THE_TOPIC
        if is_default and int(actual[key]) > int(value):
            error = await self._alter(name, {key: value})
            if error is None:
                actual[key] = value
            elif error.code() not in (*REFUSALS, KafkaError.TOPIC_AUTHORIZATION_FAILED):
                raise KafkaDown(f"set {key}={value} on {name}", error)
        return actual

    async def reset(self, name: str, key: str, value: str) -> None:
        """Undoes `lower`, unless the setting has another value by now."""
        if reported(await self._settings_of(name)).get(key) == value:
            await self._alter(name, {key: None})

    async def _best_of(self, name: str, key: str, wanted: str, actual: str) -> str:
        """Sets an optional setting to the best value that is allowed, and gives its value now."""
        for value in choices(key, wanted, actual):
            error = await self._alter(name, {key: value})
            if error is None:
                return value
            if error.code() not in (*REFUSALS, KafkaError.TOPIC_AUTHORIZATION_FAILED):
                raise KafkaDown(f"set {key}={value} on {name}", error)
        return actual

    def _log_gaps(self, name: str, wanted: Config, actual: Config, *, new: bool) -> None:
        lacking = {
            key: value
            for key, value in wanted.items()
            if (new or key not in TUNING) and actual.get(key, value) != value
        }
        unknown = unreported(wanted, actual)
        if name in self._logged or not (lacking or unknown):
            return
        self._logged.add(name)
        gaps = [f"did not allow {listed(lacking)}"] if lacking else []
        gaps += [f"does not report {', '.join(unknown)}"] if unknown else []
        line = f"Using {name} as it is: Kafka {' and '.join(gaps)}."
        if COMPACTION_LAG in (*lacking, *unknown):
            log.warning(
                "%s Erased texts may outlast PLAYFOLD_ERASURE_SECONDS. Run `playfold doctor`.", line
            )
        else:
            log.info("%s", line)

    async def _alter(self, name: str, config: Mapping[str, str | None]) -> KafkaError | None:
        change = alteration(name, config)
        return await self._error(
            self._admin.incremental_alter_configs([change], request_timeout=_SECONDS)
        )

    async def _settings_of(self, name: str) -> Mapping[str, ConfigEntry]:
        """Asks a few times, since the broker that answers may not have heard of a new topic."""
        for left in reversed(range(10)):
            resource = ConfigResource(ResourceType.TOPIC, name)
            asked = self._admin.describe_configs([resource], request_timeout=_SECONDS)
            (reply,) = (await self._replies(asked)).values()
            if not isinstance(reply, KafkaException):
                break
            if not left or reply.args[0].code() != KafkaError.UNKNOWN_TOPIC_OR_PART:
                raise KafkaDown(f"read the settings of {name}", reply)
            await asyncio.sleep(0.3)
        return cast(Mapping[str, ConfigEntry], reply)

    async def _error(self, asked: Mapping[Any, Future[Any]]) -> KafkaError | None:
        (reply,) = (await self._replies(asked)).values()
        return reply.args[0] if isinstance(reply, KafkaException) else None


async def _accepted(
    name: str, wanted: Config, refusal: Callable[[Config], Awaitable[KafkaError | None]]
) -> Config:
    """The needed settings, and each optional one that the cluster takes in a trial creation."""
    config = needed(wanted)
    if await refusal(config):
        # A cluster that does not let this be set may have a default that will do.
        del config[IN_SYNC]
        if error := await refusal(config):
            # If even a topic with no settings is refused, none of them can be singled out.
            suspects = {} if await refusal({}) else config
            refused = {key: value for key, value in suspects.items() if await refusal({key: value})}
            settings = f"with {listed(refused or config)}, which Playfold needs"
            raise KafkaDown(f"create {name} {settings}", error)
    for key in wanted:
        if key in TUNING | ERASURE:
            for value in choices(key, wanted[key]):
                if not await refusal(config | {key: value}):
                    config[key] = value
                    break
    return config
