"""`playfold doctor`."""

import asyncio
from dataclasses import asdict
from textwrap import indent
from typing import Annotated

import typer

from playfold.cli.output import one_line, print_json, say
from playfold.cli.remote import AsJson
from playfold.cli.serve import ServiceName
from playfold.platform.problems import counted


def doctor(
    service: Annotated[ServiceName, typer.Option(help="Whose permissions to expect.")] = "gateway",
    playbook: Annotated[
        str | None, typer.Option(help="For `playfold ingest`: its playbook.")
    ] = None,
    topic: Annotated[str | None, typer.Option(help="For `playfold ingest`: its topic.")] = None,
    as_json: AsJson = False,
) -> None:
    """Check Kafka's brokers, permissions and topics with a service's settings. Changes nothing."""
    # Slow to import, and most commands only talk HTTP.
    from playfold.cli.doctor.examination import examine
    from playfold.platform.settings import load_settings

    settings, route = load_settings(), [part for part in (playbook, topic) if part is not None]
    if route and (len(route), service) != (2, "ingest"):
        raise typer.BadParameter("--playbook and --topic go together, and with --service ingest.")
    if route:
        from playfold.engine.sources.route import Route
        from playfold.platform.kafka.topics import Names

        Route(route[0], route[1]).check(Names(settings.topic_prefix))
    report = asyncio.run(examine(settings, service, *route))
    if as_json:
        print_json(asdict(report))
    else:
        for finding in report.findings:
            say(one_line(f"{finding.subject}: {finding.detail}"))
            say(indent(finding.remedy, "    ") + "\n")
        for note in report.notes:
            say(f"Note: {one_line(note)}")
        for gap in report.unchecked:
            say(f"Not checked: {one_line(gap)}")
        found = counted(len(report.findings), "finding") if report.findings else "No findings"
        seen = f"{counted(report.brokers, 'broker')} and {counted(report.topics, 'topic')}"
        say(f"{found} for the {service}, in {seen}.")
    raise typer.Exit(1 if report.findings else 0)
