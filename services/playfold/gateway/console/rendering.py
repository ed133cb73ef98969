"""The templates, and the filters that they word values with."""

from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from functools import partial

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from playfold.gateway.console.addresses import address, within
from playfold.gateway.console.charts import Scale, line_of, short_number
from playfold.gateway.console.diffs import stretches
from playfold.gateway.console.listings import cut, json_listing, source_lines
from playfold.gateway.console.records import as_folded, by_cause
from playfold.gateway.console.refusals import worded
from playfold.gateway.console.tables import table_of
from playfold.gateway.console.visible import hides_something, visible
from playfold.platform.problems import counted


def render(template: str, /, **context: object) -> str:
    return _TEMPLATES.get_template(template).render(context)


def size(count: int) -> str:
    for unit, length in (("GiB", 1 << 30), ("MiB", 1 << 20), ("KiB", 1 << 10)):
        if count >= length:
            return f"{count / length:,.1f} {unit}"
    return f"{count} B"


def duration(ms: int, *, exact: bool = False) -> str:
    """Rounds down to the largest unit that fits. With `exact`, picks one that needs no rounding."""
    for unit, length in (("d", 86_400_000), ("h", 3_600_000), ("min", 60_000), ("s", 1000)):
        if ms >= length and not (exact and ms % length):
            return f"{ms // length:,} {unit}"
    return f"{ms} ms"


def took(span: Mapping[str, str]) -> str:
    """The duration of a run or a step."""
    start, end = (datetime.fromisoformat(span[edge]) for edge in ("started_at", "ended_at"))
    return duration(max(0, (end - start) // timedelta(milliseconds=1)))


def moment(time: str) -> Markup:
    """Shows a time in UTC, like the logs and the events that it will be compared with."""
    try:
        shown = f"{datetime.fromisoformat(time).astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC"
    except (ValueError, OverflowError):
        return visible(time)
    return Markup('<time datetime="{0}" title="{0}">{1}</time>').format(time, shown)


def _finalize(value: object) -> object:
    """Jinja calls this on every value that it prints, so invisible characters always show."""
    return visible(value) if isinstance(value, str) and not isinstance(value, Markup) else value


_TEMPLATES = Environment(
    loader=PackageLoader(__package__),
    autoescape=True,
    finalize=_finalize,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_TEMPLATES.globals.update(address=address, now=partial(datetime.now, UTC), within=within)
_TEMPLATES.filters.update(
    as_folded=as_folded,
    by_cause=by_cause,
    counted=counted,
    cut=cut,
    duration=duration,
    json=json_listing,
    line=line_of,
    moment=moment,
    number="{:,}".format,
    plain="{:,.15g}".format,
    scale=Scale.of,
    short=short_number,
    size=size,
    source_lines=source_lines,
    stretches=stretches,
    table=table_of,
    took=took,
    worded=worded,
)
_TEMPLATES.tests.update(hiding=hides_something)
