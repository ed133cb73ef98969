"""Keyed documents, and what they should fold to."""

from tests.harness.playbook import event, recall


def keyed(fold, *, key="$event.subject", initial="[]", view="", **rest):
    """Keyed by subject, and asked with `key`. The body of `fold` is on line 8."""
    view = f"key: '${{ {key} }}'{view and ', ' + view}"
    front = "input: {key: '${ $input.key }'}\n"
    return recall(fold, initial=initial, view=view, front=front, **rest)


LISTS = keyed("return event.data === 'clear' ? [] : [...view, event.data];")


def events_for(*pairs):
    return [event(data, subject=key) for key, data in pairs]
