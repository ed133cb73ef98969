"""Runs the checks in order: the brokers, the catalog, the permissions, then each topic."""

import asyncio
import shlex
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from operator import itemgetter

from playfold.cli.doctor.erasure import explain_erasure
from playfold.cli.doctor.needs import INGEST_SERVICE, RequiredAcl, feature_needs, needs_of
from playfold.cli.doctor.permissions import check_permissions
from playfold.cli.doctor.records import check_records
from playfold.cli.doctor.report import Finding, Remedies, Report
from playfold.cli.doctor.topic_rules import losses, unchecked_settings, unordered, wrong_settings
from playfold.cli.doctor.trimming import TrimmedHistory, check_trimming
from playfold.engine.catalog.commands import COMMANDS
from playfold.engine.catalog.fold import Catalog
from playfold.engine.views.checkpoints import Checkpoints
from playfold.platform.formats import ForeignRecord, UnknownFormat
from playfold.platform.kafka import topics
from playfold.platform.kafka.clients import KafkaDown
from playfold.platform.kafka.cluster import Cluster
from playfold.platform.kafka.probes import Probes, Topic
from playfold.platform.kafka.reader import Reader
from playfold.platform.kafka.topic_settings import ERASURE, differing
from playfold.platform.problems import CannotStart, Problem
from playfold.platform.settings import Settings

_CATALOG_SECONDS = 30


async def examine(settings: Settings, service: str, *route: str) -> Report:
    """`route` is the playbook and the topic of a `playfold ingest`."""
    service = INGEST_SERVICE if service == "ingest" and not route else service
    report = Report(service, settings.bootstrap)
    try:
        cluster = Cluster(settings)
        await cluster.connect()
        await _Checks(cluster, report, needs_of(service, cluster.names, *route)).run()
    except (CannotStart, KafkaDown) as error:
        remedy = Remedies(settings).reach()
        report.findings.append(Finding("brokers", settings.bootstrap, str(error), remedy))
    return report


class _Checks:
    """One run of the checks. Nothing else uses the event loop, so its probes may block."""

    def __init__(self, cluster: Cluster, report: Report, needs: list[RequiredAcl]) -> None:
        self._cluster = cluster
        self._needs = needs
        self._names = cluster.names
        self._report = report
        self._probes = Probes(cluster.clients)
        self._remedies = Remedies(cluster.settings)
        self._catalog = Catalog()
        self._dropping: set[str] = set()
        """The playbooks that have ever had `keep_events`."""
        self._trimmed: dict[str, TrimmedHistory] = {}

    async def run(self) -> None:
        names, report, probes = self._names, self._report, self._probes
        report.brokers, visible = probes.survey()
        report.findings += self._too_few_brokers()
        await self._read_catalog(probes.topics([names.catalog])[names.catalog])
        self._needs += feature_needs(report.service, names, self._catalog)
        own, histories = self._own_topics(), self._histories(visible)
        found = probes.topics(own)
        named = {need.name for need in self._needs if need.resource == "topic" and not need.purpose}
        foreign = {name for name in named if not name.endswith("*")} - {*own, *histories}
        if histories or foreign:
            found |= probes.topics([*histories, *foreign])
        changes = [name for name in visible if name.startswith(names.changes())]
        probed = found | (probes.topics(changes) if changes else {})
        for need in self._needs:
            check_permissions(need, probed, probes, self._remedies, report)
        for name in foreign:
            if found.pop(name).exists is False:
                remedy = self._remedies.list_topics()
                report.findings.append(Finding("missing", name, "It does not exist.", remedy))
        existing = [name for name, topic in found.items() if topic.exists]
        report.topics = len(existing)
        settings, starts = probes.settings(existing), await self._starts(existing, found)
        unreported: set[str] = set()
        for name, spec in (own | histories).items():
            if (topic := found[name]).exists is not None:
                rules = self._check_own_topic if name in own else self._check_history
                report.findings += rules(spec, topic, starts.get(name, 0))
            if name in settings:
                await self._check_settings(spec, topic, settings[name])
                unreported.update(unchecked_settings(settings[name], spec.config))
        if unreported:
            keys = ", ".join(sorted(unreported))
            report.unchecked.append(f"Settings that the brokers do not report: {keys}.")
        # Services read segments only at known offsets, so stray records in that topic do no harm.
        searched = own.keys() - {names.segments}
        readable = {name: found[name].partitions for name in searched if found[name].readable}
        checkpoints = Checkpoints()
        read = await check_records(self._cluster, readable, own, checkpoints, report)
        if self._trimmed:
            segments = probes.topics([names.segments])[names.segments]
            await check_trimming(self._cluster, self._trimmed, checkpoints, read, segments, report)
        if hidden := len(existing) - len(settings):
            report.unchecked.append(
                f"The settings of {hidden} of {len(existing)} topics, for want of DescribeConfigs. "
                "A gateway's credentials can read them."
            )

    async def _check_settings(
        self, spec: topics.TopicSpec, topic: Topic, actual: Mapping[str, str]
    ) -> None:
        name, report, remedies = spec.name, self._report, self._remedies
        unused_name = self._names.history("doctor.probe")  # No playbook's id has a dot.
        refused = [
            key
            for key, value in differing(spec.config, actual, topic.replicas).items()
            if key in ERASURE and self._probes.refuses(name, key, value, unused_name)
        ]
        report.findings += wrong_settings(name, topic, actual, spec.config, remedies, refused)
        if name == self._names.texts:
            ends = await self._cluster.ends([(name, n) for n in range(topic.partitions)])
            used = any(ends.values()) or len(ends) < topic.partitions
            explain_erasure(spec, actual, refused, remedies, report, used=used)

    def _own_topics(self) -> dict[str, topics.TopicSpec]:
        """Playfold's topics to check: all for a gateway, otherwise those the service uses."""
        settings = self._cluster.settings
        needed = {need.name for need in self._needs}
        always = (self._names.catalog, self._names.views)
        specs = topics.for_gateway(settings) + topics.for_ingest(settings)
        return {
            spec.name: spec
            for spec in specs + topics.for_erasures(settings)
            if self._report.service == "gateway" or spec.name in (*always, *needed)
        }

    def _histories(self, visible: Iterable[str]) -> dict[str, topics.TopicSpec]:
        names = self._names
        # A history that is not in the catalog was made by a producer, and is yet to be adopted.
        histories = {name for name in visible if name.startswith(names.history(""))}
        for playbook in self._catalog.playbooks.values():
            (histories.discard if playbook.retired else histories.add)(names.history(playbook.id))
        return {name: topics.TopicSpec(name, None, topics.HISTORY) for name in sorted(histories)}

    async def _starts(self, existing: list[str], found: Mapping[str, Topic]) -> dict[str, int]:
        """Each topic's start offset: partition 0's, or the highest one for the bots topic."""
        bots = self._names.bots
        places = [(name, 0) for name in existing]
        places += [(bots, n) for n in range(1, found[bots].partitions if bots in found else 0)]
        starts = await self._cluster.starts(places)
        return {name: start for (name, _), start in sorted(starts.items(), key=itemgetter(1))}

    def _too_few_brokers(self) -> Iterator[Finding]:
        wanted, brokers = self._cluster.settings.replication_factor or 1, self._report.brokers
        if wanted > brokers:
            detail = f"New topics need {wanted} brokers, and the cluster has {brokers} running."
            remedy = f"export PLAYFOLD_REPLICATION_FACTOR={brokers}"
            yield Finding("brokers", self._report.bootstrap, detail, remedy)

    async def _read_catalog(self, topic: Topic) -> None:
        if topic.exists is False:
            return None
        why = "may not be read"
        if topic.readable:
            try:
                _, start, end = await self._cluster.extent(self._names.catalog)
                if not start:
                    async with asyncio.timeout(_CATALOG_SECONDS):
                        return await self._fold_catalog(end)
                why = "is trimmed"
            except (KafkaDown, TimeoutError):
                why = "did not answer"
            except UnknownFormat as error:
                why = f"has a record that is unknown, as {error}"
        self._catalog = Catalog()
        self._report.unchecked.append(f"Whether histories have lost records: the catalog {why}.")

    async def _fold_catalog(self, end: int) -> None:
        with Reader(self._cluster.clients) as reader:
            async for batch in reader.between((self._names.catalog, 0), 0, end):
                for message in batch.messages:
                    with suppress(Problem, ForeignRecord):  # It lost a race, or is a stray.
                        command = COMMANDS.decode(message.value() or b"")
                        self._catalog.apply(command)
                        playbook = self._catalog.playbooks.get(command.playbook)
                        if playbook and playbook.keep_events_ms:
                            self._dropping.add(playbook.id)

    def _check_own_topic(
        self, spec: topics.TopicSpec, topic: Topic, start: int
    ) -> Iterator[Finding]:
        names, name = self._names, spec.name
        if not topic.exists:
            if maker := self._creator_of(name):
                yield self._missing(spec, f" {maker} creates it when it starts.")
            return
        way_out = "Begin again under another prefix, and import your playbooks' exports there."
        remedy = f"export PLAYFOLD_TOPIC_PREFIX=new.{names.prefix}"
        if start and name in (names.catalog, names.bots):
            detail = f"Its commands before offset {start} are gone. {way_out}"
            yield Finding("trimmed", name, detail, remedy)
        hashed = name in (names.bots, names.bot_runs, names.texts, names.sources)
        if spec.partitions is None:
            yield from unordered(name, topic, way_out, remedy)
        elif hashed and topic.partitions < spec.partitions:
            harm = (
                "sources cannot run"
                if name == names.sources
                else "playbooks' bots cannot be stored"
            )
            detail = (
                f"It has {topic.partitions} of its {spec.partitions} partitions, so some {harm}."
            )
            yield Finding("partitions", name, detail, self._remedies.widen(name, spec.partitions))

    def _check_history(self, spec: topics.TopicSpec, topic: Topic, start: int) -> Iterator[Finding]:
        id = spec.name.removeprefix(self._names.history(""))
        playbook = self._catalog.playbooks.get(id)
        if playbook and playbook.trims and topic.exists:
            # An archive does not say whether its first events were dropped, or lost.
            drops = id in self._dropping or playbook.imported is not None
            self._trimmed[spec.name] = TrimmedHistory(playbook, topic, start, drops)
        elif playbook:
            yield from losses(spec.name, topic, start, playbook)
        if not topic.exists and not (playbook and playbook.builds()):
            yield self._missing(spec, "")
        remedy = shlex.join(["playfold", "playbook", "create", f"{id[:44]}-new"])
        yield from unordered(spec.name, topic, "Copy its events to a new playbook.", remedy)

    def _creator_of(self, name: str) -> str | None:
        """The service that creates a missing topic. None if its absence is no finding."""
        if name == self._names.erasures:
            return None  # The first erasure creates it.
        if name in (self._names.catalog, self._names.views, self._names.segments):
            return "A gateway or a folder"
        creates = any(need.name == name and "Create" in need.operations for need in self._needs)
        return f"The {self._report.service}" if creates else None

    def _missing(self, spec: topics.TopicSpec, maker: str) -> Finding:
        brokers = self._report.brokers
        remedy = self._remedies.create(spec.name, spec.partitions or 1, spec.config, brokers)
        return Finding("missing", spec.name, f"It does not exist.{maker}", remedy)
