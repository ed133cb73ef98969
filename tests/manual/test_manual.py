"""The manual's commands and snippets, run as they are written.

Commands of Docker and Kubernetes are not run. A `playfold` command in prose is only parsed.
"""

import json
import os
import re
import shlex
import subprocess
import sys
from datetime import UTC, datetime
from pathlib import Path
from xml.etree import ElementTree

import deno
import pytest
from ruamel.yaml import YAML
from typer.main import get_command

from playfold.cli import app
from playfold.platform.access import Role
from playfold.platform.tokens import add_token
from tests.harness.outputs import table
from tests.harness.playbook import SUM, Playbook, event, ok, patiently, recall
from tests.harness.waiting import eventually
from tests.paths import CHECKOUT

DOCS = sorted(CHECKOUT.glob("docs/**/*.md"))
PAGES = [CHECKOUT / "README.md", CHECKOUT / "CHANGELOG.md", *DOCS]


def blocks(page, language):
    return re.findall(rf"^ *```{language}\n(.*?)^ *```", (CHECKOUT / page).read_text(), re.S | re.M)


def prose(page):
    return re.sub(r"^ *```.*?^ *```", "", page.read_text(), flags=re.S | re.M)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    """Each relative link and image, as the file that it names and its anchor."""
    found = re.findall(r'(?:\]\(|src=")(?!http)([^)"#]*)#?([^)"]*)', prose(page))
    return [((page.parent / file).resolve() if file else page, anchor) for file, anchor in found]


def steps(page):
    """Each command of the page, and the output that the page shows for it."""
    found = []
    for block in blocks(page, "console"):
        found += re.findall(r"^\$ (.*)\n((?:[^$].*\n)*)", block, re.M)
    for block in blocks(page, "sh"):
        found += [(line.strip(), "") for line in block.replace("\\\n", "").splitlines()]
    return found


@pytest.fixture
def follow(tmp_path):
    (tmp_path / "examples").symlink_to(CHECKOUT / "examples")

    def run(page, url, swaps=(), env=()):
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        env = {**os.environ, "PATH": path, "PLAYFOLD_URL": url, "HOME": str(tmp_path), **dict(env)}
        env.setdefault("XDG_CACHE_HOME", str(Path.home() / ".cache"))
        outputs = []
        for command, shown in steps(page):
            if setting := re.fullmatch(r"export (\w+)=([\w.]+)", command):
                env[setting[1]] = setting[2]
            if not command.startswith(("playfold ", "curl ")):
                continue
            for old, new in [(r"http://127\.0\.0\.1:808\d", url), ("^curl", "curl --fail"), *swaps]:
                command = re.sub(old, new, command)
            done = subprocess.run(
                ["bash", "-c", command], cwd=tmp_path, env=env, capture_output=True, text=True
            )
            assert done.returncode == 0, (command, done.stderr)
            assert not shown or done.stdout.split() == shown.split(), command
            outputs.append(done.stdout)
        assert outputs
        return outputs

    return run


def test_the_readme_and_the_guide_to_answers(follow, stack, playbook):
    for page in ("README.md", "docs/guides/read-answers.md"):
        follow(page, stack.gateway, [(r"(?<= )shop\b|(?<=playbooks/)shop", f"{playbook.id}-2")])

    (document,) = blocks("README.md", "markdown")
    playbook.publish(event(type="order.paid", time="2026-06-01T10:00:00Z"))
    playbook.live("orders", document)
    assert playbook.answer("orders") == {"2026-06-01": 1}


def test_the_page_on_events(follow, stack, playbook):
    follow("docs/guides/publish-events.md", stack.gateway, [(r"shop(?!\.jsonl)", playbook.id)])
    lines = (CHECKOUT / "examples/shop.jsonl").read_text().splitlines()
    published = [{"cents": 1250}, *(json.loads(line)["data"] for line in lines)]
    assert [one["data"] for one in playbook.events()] == published


def test_the_page_on_recall_functions(follow, stack, playbook, tmp_path):
    page = "docs/guides/write-a-recall-function.md"
    document = blocks(page, "markdown")[0]
    (tmp_path / "failed-deliveries.md").write_text(document)
    playbook.produce(event(n) for n in range(5000))

    follow(page, stack.gateway, [("parcels", playbook.id)])

    playbook.wait("failed-deliveries", state="live")
    assert not re.search(r"\bas\b", document.rpartition("---")[2])
    misspelt = playbook.create("misspelt", document.replace("data.depot", "data.dpot"))
    assert "Property 'dpot' does not exist" in misspelt.json()["detail"]


def test_the_page_on_jobs_with_keys(follow, stack, playbook, tmp_path):
    page, id = "docs/guides/keyed-jobs.md", f"{playbook.id}-2"
    text = (CHECKOUT / page).read_text()
    for name, document in re.findall(
        r"`([a-z-]+\.md)`:\n\n```markdown\n(.*?)^```", text, re.S | re.M
    ):
        (tmp_path / name).write_text(document)

    outputs = follow(page, stack.gateway, [(r"(?<=[ /])store\b(?!\.)", id)])

    assert re.search('`("outputs".*)`', text)[1] in outputs[3]
    assert json.loads(outputs[-3])["output"] == json.loads(outputs[-1])
    store = Playbook(stack, id, f"{stack.prefix}playbook.{id}")
    store.publish(event({"name": "Mug"}, "product.named", subject="mug"))
    assert store.answer("customer-page", customer="ann")["orders"][1] == ["Mug"]
    store.publish(event(type="login.failed", subject="ann", time="2001-01-01T00:00:00Z"))
    assert store.answer("failed-logins", account="ann") == {"failures": 2}

    today, sold = datetime.now(UTC), {f"p{n}": n * 7919 % 100_003 for n in range(100_000)}
    lines = [{"product": product, "quantity": quantity} for product, quantity in sold.items()]
    orders = ({"cents": 1, "lines": lines[at : at + 20]} for at in range(0, len(lines), 20))
    for name in ("stock", "customer-page"):
        ok(store.post(f"/definitions/recall/{name}/retire"))
    store.produce(event(order, "order.placed", time=today.isoformat()) for order in orders)
    top = {"prefix": f"{today:%F}/", "order": "-rank", "limit": 10, "_after": "now"}
    rows = ok(patiently(lambda: store.get("/views/best-sellers/rows", **top)))["items"]
    assert [row["key"][11:] for row in rows] == sorted(sold, key=sold.get, reverse=True)[:10]


def test_the_page_on_reacting_to_a_view(follow, stack, runner, playbook, tmp_path):
    page, id = "docs/guides/react-to-a-view.md", f"{playbook.id}-2"
    text = (CHECKOUT / page).read_text()
    for name, shown in re.findall(r"`([a-z.-]+)`:\n\n```\w+\n(.*?)^```", text, re.S | re.M):
        (tmp_path / name).write_text(shown)
    logins = Playbook(stack, id, f"{stack.prefix}playbook.{id}")

    follow(page, stack.gateway, [(r"(?<= )logins\b", id)])

    (consumer,) = blocks(page, "python")
    command = [sys.executable, "-c", consumer.replace("playfold.playbook.logins", logins.topic)]
    with subprocess.Popen(command, env=os.environ | stack.env, stdout=subprocess.PIPE) as process:
        try:
            assert f"`{process.stdout.readline().decode().strip()}`" in text
        finally:
            process.kill()
    [locked] = eventually(lambda: logins.events(type="account.locked"))
    [suspicious], [run] = logins.events(type="login.suspicious"), logins.runs()
    assert (suspicious["causationid"], locked["subject"]) == ("login-8", "ann")
    assert (run["name"], run["triggerkind"]) == ("lock-account", "event")
    eventually(lambda: logins.standing("failed-logins")["changes"]["state"] == "current")
    failures = {key: len(times) for key, times in table(logins, "failed-logins").items()}
    assert failures == {"ann": 7, "bo": 2}


def test_the_page_on_keeping_less(follow, stack, playbook, tmp_path):
    page, id = "docs/guides/keep-less.md", f"{playbook.id}-2"
    for name, document in zip(("spent.md", "spent-2.md"), blocks(page, "markdown"), strict=True):
        (tmp_path / name).write_text(document)

    follow(page, stack.gateway, [(r"(?<= )shop\b", id)])

    shop = Playbook(stack, id, f"{stack.prefix}playbook.{id}")
    shop.publish(event({"cents": 1}, "order.paid", subject="c-1001"))
    assert shop.answer("spent", customer="c-1001") == {"cents": 7501, "orders": 1}


def test_the_page_on_git_with_its_ci_job(follow, stack, playbook, tmp_path):
    page, views = "docs/guides/keep-views-in-git.md", tmp_path / "views"
    views.mkdir()
    shown = re.findall(
        r"`(views/[\w.]+)`:\n\n```\w+\n(.*?)^```", (CHECKOUT / page).read_text(), re.S | re.M
    )
    for name, text in shown:
        (tmp_path / name).write_text(text)
    stack.cli("publish", playbook.id, CHECKOUT / "examples/shop.jsonl")
    playbook.live("forgotten", SUM)

    follow(page, stack.gateway, [(r"\bshop\b", playbook.id)])

    (job,) = YAML(typ="safe").load(blocks(page, "yaml")[-1])["jobs"].values()
    commands = [step["run"].replace("shop", playbook.id) for step in job["steps"] if "run" in step]
    assert [stack.cli(*shlex.split(one)[1:], cwd=tmp_path).returncode for one in commands] == [0, 0]
    assert ElementTree.parse(tmp_path / "reports/views.xml").getroot().get("tests") == "1"
    assert list(playbook.standings()) == ["spending"]

    # Each of two documents has its own types, as an editor would find them.
    for suffix in (".md", ".ts"):
        (views / f"names{suffix}").write_text(
            (views / f"spending{suffix}").read_text().replace("cents", "n")
        )
    stack.cli("types", views / "names.md")
    assert compiled(views) == ""
    (views / "spending.ts").write_text((views / "names.ts").read_text())
    assert "Property 'n' does not exist" in compiled(views)


def compiled(project):
    """What TypeScript says of a folder that has a tsconfig.json."""
    script = CHECKOUT / "tests/manual/compile_project.ts"
    command = [deno.find_deno_bin(), "run", "--no-config", "--allow-read", script, project]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()


def test_the_runbook_repairs_a_stall(follow, stack, playbook, tmp_path):
    playbook.publish(event(1))
    ok(playbook.create("sum", recall("throw new Error('no');")))
    playbook.wait("sum", state="stalled")
    (tmp_path / "fixed.md").write_text(SUM)

    follow(
        "docs/operations/runbook.md", stack.gateway, [(r"\bP\b", playbook.id), (r"\bV\b", "sum")]
    )

    assert playbook.answer("sum") == 1


def test_the_page_on_tokens(follow, stack):
    assert follow("docs/operations/security.md", stack.gateway)[0].startswith("pf_")


@pytest.mark.slow
def test_the_page_on_deploying(follow, deploy, tmp_path):
    token = add_token(tmp_path / "owner.json", "owner", [Role.OWNER], [])
    deployment = deploy("gateway", "folder", tokens_file=tmp_path / "owner.json")
    outputs = follow(
        "docs/operations/deploying.md", deployment.gateway, env={"PLAYFOLD_TOKEN": token}
    )
    assert '[{"day":"2026-06-03","cents":2310}]' in outputs


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(CHECKOUT)))
def test_every_command_parses_and_every_make_target_and_link_exists(page):
    targets = set(re.findall(r"^([\w-]+):", (CHECKOUT / "Makefile").read_text(), re.M))
    inline = re.findall(r"`((?:playfold|make) [a-z][^`]*)`", page.read_text())
    for text in [*(command for command, _ in steps(page)), *inline]:
        words = shlex.split(text, comments=True)
        if words[:1] == ["make"]:
            assert words[1] in targets
        if words[:1] == ["playfold"]:
            command, words = get_command(app), words[1:]
            while words and hasattr(command, "commands"):
                command = command.commands[words.pop(0)]
            flags = {flag for parameter in command.params for flag in parameter.opts}
            assert {word for word in words if word.startswith("--")} <= flags, text
    for linked, anchor in links(page):
        assert linked.exists(), linked
        assert not anchor or anchor in anchors(linked), (linked, anchor)
    for test in re.findall(r"`(?:tests/)?((?:\w+/)+test_\w+\.py)`", page.read_text()):
        assert (CHECKOUT / "tests" / test).exists(), test


def test_the_index_lists_every_page():
    index = CHECKOUT / "docs/README.md"
    assert {linked for linked, _ in links(index)} | {index} == set(DOCS)


def test_every_page_that_the_source_or_a_deployment_file_names_exists():
    command = ["git", "grep", "-ohE", r"docs/[a-z/-]+\.md", "--", ":!*.md"]
    named = subprocess.check_output(command, cwd=CHECKOUT, text=True).split()
    assert {CHECKOUT / page for page in named} <= set(DOCS)
