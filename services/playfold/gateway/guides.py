"""The pages of the manual that agents read before they write."""

from playfold.platform.problems import InvalidInput
from playfold.platform.resources import DOCS

# An agent cannot follow a link, so a guide comes with the reference page of its format.
GUIDES = {
    "recall": (
        ("guides/write-a-recall-function.md", "guides/keyed-jobs.md", "reference/recall.md"),
        "Writing a recall function: a bounded fold over a playbook's events",
    ),
    "outputs": (
        ("guides/react-to-a-view.md", "reference/outputs.md", "guides/plot-and-alert.md"),
        "Getting a view's results out: emitted events, a changes topic, and metrics",
    ),
    "reasoning": (
        ("guides/ask-a-model.md", "reference/reasoning.md"),
        "Writing a reasoning function: a prompt for a model",
    ),
    "workflow": (
        ("guides/write-a-workflow.md", "reference/workflows.md"),
        "Writing a workflow that calls functions",
    ),
    "source": (
        ("guides/ingest-a-topic.md", "reference/sources.md"),
        "Adding a source: a Kafka topic that is copied into a playbook",
    ),
    "memory": (
        ("guides/bot-memory.md",),
        "A bot's memory, outside text, and proposing instructions",
    ),
}


def guide(name: object) -> str:
    if not isinstance(name, str) or name not in GUIDES:
        raise InvalidInput.at("/guide", f"The guides are {', '.join(GUIDES)}.")
    pages, _ = GUIDES[name]
    return "\n".join((DOCS / page).read_text(encoding="utf-8") for page in pages)
