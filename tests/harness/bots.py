"""A bot, as its owner, its host and its agent reach it over HTTP."""

from tests.harness.playbook import ok

INSTRUCTIONS = "You answer the shop's mail.\nKeep it short.\n"


def bearer(token):
    return {"Authorization": f"Bearer {token}"} if token else {}


class Memories:
    """The memory routes, with one token."""

    token = None

    def ask(self, method, route="", body=None, *, at=None, **options):
        url = self.playbook.url(f"/bots/{self.name}{route}", at)
        options["headers"] = bearer(self.token) | options.get("headers", {})
        return self.playbook.http.request(method, url, json=body, **options)

    def add(self, text, **options):
        return ok(self.ask("POST", "/memories", {"text": text}, **options))

    def update(self, id, text, **options):
        return ok(self.ask("PUT", f"/memories/{id}", {"text": text}, **options))

    def forget(self, id, **options):
        return ok(self.ask("DELETE", f"/memories/{id}", **options))

    def memories(self, **options):
        return ok(self.ask("GET", "/memories", **options))["items"]


class Bot(Memories):
    """The owner, who is also the host."""

    def __init__(self, playbook, name="mail", instructions=INSTRUCTIONS, token=None, **fields):
        self.playbook, self.name, self.token = playbook, name, token
        self.instruct(instructions, **fields)

    def instruct(self, instructions, **fields):
        return ok(self.ask("PUT", "", {"instructions": instructions, **fields}))

    def prompt(self, **options):
        reply = self.ask("GET", "/prompt", **options)
        assert reply.status_code == 200, reply.text
        return reply.text

    def accept(self, held, **options):
        body = {"digest": held["digest"]}
        return self.ask("POST", f"/memories/{held['id']}/accept", body, **options)

    def edit(self, draft, sent, **fields):
        return ok(self.ask("POST", "/edits", {"draft": draft, "sent": sent, **fields}))["cards"]

    def cards(self, **search):
        return ok(self.ask("GET", "/cards", params=search))["items"]

    def decide(self, card, verdict):
        return self.ask("POST", f"/cards/{card['id']}/{verdict}")

    def thread(self):
        """Oldest first."""
        return ok(self.ask("GET", "/thread", params={"limit": 1000}))["items"][::-1]

    def run(self, trigger="user", input="Hello", *, at=None, **fields):
        opened = self.ask("POST", "/runs", {"trigger": trigger, "input": input, **fields}, at=at)
        return Run(self, ok(opened))


class Run(Memories):
    """The agent of one run, and what the host reports of that run."""

    def __init__(self, bot, opened):
        self.bot, self.playbook, self.name = bot, bot.playbook, bot.name
        self.id, self.token = opened["run_id"], opened["token"]

    def propose(self, instructions, why="The user asked.", **options):
        return self.ask("POST", "/proposals", {"instructions": instructions, "why": why}, **options)

    def read(self, route, at=None):
        return self.playbook.http.get(self.playbook.url(route, at), headers=bearer(self.token))

    def report(self, tool, arguments=None, result="", effect="read", *, at=None, **fields):
        call = {"tool": tool, "arguments": arguments or {}, "result": result, "effect": effect}
        return ok(self.bot.ask("POST", f"/runs/{self.id}/calls", call | fields, at=at))

    def end(self, output="Done", **options):
        return ok(self.bot.ask("POST", f"/runs/{self.id}/end", {"output": output}, **options))
