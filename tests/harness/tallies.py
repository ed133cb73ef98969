"""A view with several keys, an expiry and a rank, and the same view worked out apart."""

KEYS = ["", "/", "a", "a/", "é", "😀/x", "__proto__"] + [
    f"{day}/{shelf}{item}" for day in ("d1", "d2") for shelf in ("", "s/", "s/t/") for item in "abc"
]
ORDERS = ("key", "-key", "rank", "-rank")


def tallies(expires, rank="$view.sum"):
    """`seen` tells whether a key began again, and `hash` whether each event came once, in order."""
    return f"""---
language: typescript
source: {{events: [{{type: t}}]}}
view:
  keys: '${{ $event.data.keys }}'
  expires: {expires}
  rank: '${{ {rank} }}'
  initial: {{seen: 0, hash: 0, sum: null}}
input: {{key: '${{ $input.key }}'}}
---
export function fold(view: any, event: any, key: string): any {{
  const {{ add }} = event.data;
  if (add === 'clear') return {{ seen: 0, hash: 0, sum: null }};
  view.seen++;
  view.hash = (view.hash * 31 + event.data.n++ + key.length) % 1000003;
  view.sum = add === null ? null : view.sum + add;
  return view;
}}
"""


def random_data(random, n):
    add = random.choice([1, 1, 2, -1, -3, 0.5, 0, 1e15, None, "clear"])
    keys = random.choices([*KEYS[: random.choice([3, len(KEYS)])], None], k=random.randrange(6))
    return {"n": n, "add": add, "keys": keys}


def worked_out(timed_data, expires_ms, now):
    """Each key's view at that time. Takes pairs of an append time and an event's data."""
    views, ends, clock = {}, {}, 0
    for time, data in timed_data:
        clock = max(clock, time)
        for key in set(data["keys"]) - {None}:
            view = views.pop(key, None)
            if view is None or ends[key] <= clock:
                view = {"seen": 0, "hash": 0, "sum": None}
            if data["add"] != "clear":
                length = len(key.encode("utf-16-le")) // 2
                views[key], ends[key] = view, clock + expires_ms
                view["seen"] += 1
                view["hash"] = (view["hash"] * 31 + data["n"] + length) % 1_000_003
                view["sum"] = None if data["add"] is None else float(view["sum"] or 0) + data["add"]
    return {key: view for key, view in views.items() if ends[key] > now}


def sorted_apart(views, order="key", prefix="", lowest=None, highest=None):
    rows = sorted(
        (
            (key, view)
            for key, view in views.items()
            if key.startswith(prefix)
            and (lowest is None or key >= lowest)
            and (highest is None or key <= highest)
        ),
        key=lambda row: row[0],
        reverse=order == "-key",
    )
    if order.endswith("key"):
        return rows
    ranked = [row for row in rows if row[1]["sum"] is not None]
    return sorted(ranked, key=lambda row: row[1]["sum"], reverse=order == "-rank")


def random_range(random):
    ends = {end: random.choice(KEYS) for end in ("lowest", "highest") if random.random() < 0.3}
    return {"prefix": random.choice(["", "", "d", "d1/", "d2/s", "d2/s/", "d1/s/t/", "z"]), **ends}
