"""Parses a workflow's `schedule`: the events and the times that start its runs."""

from datetime import datetime
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

from cronsim import CronSim, CronSimError

from playfold.agents.workflows.limits import MAX_CRON_CHARACTERS, MAX_DAYS, MIN_EVERY_MS
from playfold.agents.workflows.model import Schedule
from playfold.agents.workflows.reader import WorkflowReader
from playfold.agents.workflows.timers import Cron, Every
from playfold.engine.documents.durations import milliseconds
from playfold.engine.documents.flaws import suggestion
from playfold.engine.documents.nodes import Node
from playfold.engine.documents.source_events import MAX_FILTERS, read_filters
from playfold.platform.problems import quoted

_CRON_FORM = "five fields, in quotes: minute, hour, day of month, month and day of week"
_ONE_EVENT = "Each run is started by one event. Let a recall function `emit` when it has seen all."
# Any fixed day would do. `cronsim` looks 50 years ahead, and the calendar repeats sooner.
_SEARCH_START = datetime.fromisoformat("2000-01-01")


def read_schedule(reader: WorkflowReader, node: Node | None) -> Schedule | None:
    if node is None:
        return None
    keys, advice = ["on", "cron", "time_zone", "every"], {"after": "Use `every`."}
    given = reader.fields(node, "`schedule`", (), keys, advice)
    if node.value == {}:
        reader.refuse(node, "`schedule` needs `on`, `cron` or `every`.")
    if "time_zone" in given and "cron" not in given:
        reader.refuse(node.keys["time_zone"], "`time_zone` goes with `cron`.")
    listed = _filter_list(reader, given.get("on"))
    filters = read_filters(listed, reader.flaws, stored=reader.stored) if listed else []
    timers = (
        _cron(reader, given.get("cron"), _zone(reader, given.get("time_zone"))),
        _every(reader, given.get("every")),
    )
    return Schedule(
        filters=tuple(attributes for attributes, _, _ in filters),
        data_filters=tuple(data for _, data, _ in filters),
        data_schemas=tuple(schema for _, _, schema in filters),
        timers=tuple(timer for timer in timers if timer),
    )


def _filter_list(reader: WorkflowReader, node: Node | None) -> Node | None:
    """The filters under `on`, as the list that a recall function would have."""
    if node is None:
        return None
    advice = dict.fromkeys(("all", "until"), _ONE_EVENT)
    given = reader.fields(node, "`schedule.on`", (), ["one", "any"], advice)
    if node.value == {} or len(given) > 1:
        reader.refuse(node, "`schedule.on` takes either `one` or `any`.")
    holders = [given["one"]] if "one" in given else []
    if several := given.get("any"):
        if isinstance(several.value, list) and 1 <= len(several.value) <= MAX_FILTERS:
            holders = list(several.children.values())
        else:
            form = "each `- with: { type: … }`"
            reader.refuse(several, f"`any` is a list of 1 to {MAX_FILTERS} filters, {form}.")
    advice = {"correlate": _ONE_EVENT}
    found = (reader.fields(one, "a trigger", ["with"], (), advice).get("with") for one in holders)
    filters = {str(index): one for index, one in enumerate(found) if one}
    values = [one.value for one in filters.values()]
    return Node(values, node.line, node.column, children=filters) if filters else None


def _cron(reader: WorkflowReader, node: Node | None, zone: ZoneInfo) -> Cron | None:
    if node is None:
        return None
    if not isinstance(node.value, str) or len(node.value.split()) != 5:
        reader.refuse(node, f"`cron` has {_CRON_FORM}, as in `'30 2 * * MON-FRI'`.")
    elif len(node.value) > MAX_CRON_CHARACTERS:
        reader.refuse(node, f"`cron` is at most {MAX_CRON_CHARACTERS} characters.")
    else:
        try:
            if next(CronSim(node.value, _SEARCH_START), None):
                return Cron(" ".join(node.value.split()), zone)
            reader.refuse(node, "This `cron` names a day that never comes.")
        except CronSimError as error:
            field = str(error).removeprefix("Bad ").replace("-", " ")
            reader.refuse(node, f"The {field} of this `cron` is not valid. It has {_CRON_FORM}.")
    return None


def _zone(reader: WorkflowReader, node: Node | None) -> ZoneInfo:
    if node and (name := reader.text(node, "`time_zone`")):
        if name in _zone_names():
            return ZoneInfo(name)
        hint = suggestion(name, _zone_names()) or " Use an IANA name, such as `Europe/Paris`."
        reader.refuse(node, f"{quoted(name)} is not a time zone.{hint}")
    return ZoneInfo("UTC")


@cache
def _zone_names() -> frozenset[str]:
    """Without the machine's own zone, on which two runners could disagree."""
    return frozenset(available_timezones() - {"localtime"})


def _every(reader: WorkflowReader, node: Node | None) -> Every | None:
    if node is None:
        return None
    try:
        if (ms := milliseconds(node.value, MAX_DAYS)) >= MIN_EVERY_MS:
            return Every(ms)
        reader.refuse(node, "`every` is a minute or more.")
    except ValueError as error:
        reader.refuse(node, str(error))
    return None
