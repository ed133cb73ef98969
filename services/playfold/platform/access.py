"""Who may do what. HTTP, MCP and the console all check here, by the operation's name."""

from dataclasses import dataclass, field
from enum import StrEnum

from playfold.platform.problems import Forbidden, Unauthenticated, quoted


class Role(StrEnum):
    READER = "reader"
    PRODUCER = "producer"
    AUTHOR = "author"
    HOST = "host"
    AGENT = "agent"
    OWNER = "owner"


_ANYONE = frozenset(Role)
_READERS = frozenset({Role.READER, Role.AUTHOR, Role.AGENT, Role.OWNER})
_PRODUCERS = frozenset({Role.PRODUCER, Role.OWNER})
_AUTHORS = frozenset({Role.AUTHOR, Role.OWNER})
_HOSTS = frozenset({Role.HOST, Role.OWNER})
_AGENTS = frozenset({Role.AGENT, Role.OWNER})
_OWNERS = frozenset({Role.OWNER})

ALLOWED = {
    "list_playbooks": _ANYONE,
    "get_playbook": _ANYONE,
    "get_answer": _READERS,
    "get_answers": _READERS,
    "list_rows": _READERS,
    "get_standing": _READERS,
    "list_standings": _READERS,
    "get_definition": _READERS,
    "list_definitions": _READERS,
    "list_playbook_events": _READERS,
    "list_event_types": _READERS,
    "list_keys": _READERS,
    "get_key": _READERS,
    "list_samples": _READERS,
    "get_run": _READERS,
    "list_runs": _READERS,
    "get_metrics": _READERS,
    "get_view_metrics": _READERS,
    "publish_event": _PRODUCERS,
    "validate_webhook": _PRODUCERS,
    "check_definition": _AUTHORS,
    "create_definition": _AUTHORS,
    "update_definition": _AUTHORS,
    "try_recall": _AUTHORS,
    "rebuild_view": _AUTHORS,
    "run_definition": _AUTHORS,
    "cancel_run": _AUTHORS,
    "create_playbook": _OWNERS,
    "update_playbook": _OWNERS,
    "retire_playbook": _OWNERS,
    "delete_playbook": _OWNERS,
    "retire_definition": _OWNERS,
    "add_source": _OWNERS,
    "get_source": _OWNERS,
    "list_sources": _OWNERS,
    "remove_source": _OWNERS,
    "preview_erasure": _OWNERS,
    "erase": _OWNERS,
    "get_erasure": _OWNERS,
    "list_erasures": _OWNERS,
    "get_prompt": _HOSTS,
    "open_run": _HOSTS,
    "report_call": _HOSTS,
    "end_run": _HOSTS,
    "report_edit": _HOSTS,
    "get_thread": _HOSTS,
    "memory_add": _AGENTS,
    "memory_update": _AGENTS,
    "memory_forget": _AGENTS,
    "memory_list": _AGENTS,
    "instructions_propose": _AGENTS,
    "put_bot": _OWNERS,
    "delete_bot": _OWNERS,
    "get_bot": _OWNERS,
    "list_bots": _OWNERS,
    "accept_memory": _OWNERS,
    "list_cards": _OWNERS,
    "approve_card": _OWNERS,
    "decline_card": _OWNERS,
    "test_card": _OWNERS,
}

URL_TOKEN = "access_token"
"""The query parameter that holds the token of a webhook's sender, which can set no header."""
TAKE_URL_TOKEN = frozenset({"publish_event", "validate_webhook"})

# Of what only an owner may do, these neither decide for a bot nor destroy events, so they need no
# local token.
_OPEN_TO_ANONYMOUS = frozenset(
    {"create_playbook", "retire_playbook", "retire_definition"}
    | {"add_source", "get_source", "list_sources", "remove_source"}
)


@dataclass(frozen=True, slots=True)
class BotRun:
    """What a run's token stands for."""

    playbook: str
    bot: str
    id: str


@dataclass(frozen=True, slots=True)
class Caller:
    name: str
    roles: frozenset[Role]
    playbooks: frozenset[str] | None
    """None for every playbook."""
    run: BotRun | None = field(default=None, kw_only=True)
    by_tool: bool = field(default=False, kw_only=True)
    """Whether the request is a call of an MCP tool."""
    anonymous: bool = field(default=False, kw_only=True)
    """Whether the service has no tokens file, and the request lacks its local token."""

    @property
    def is_agent(self) -> bool:
        """A call of an MCP tool counts as an agent's, even with an owner's token."""
        return self.by_tool or (Role.AGENT in self.roles and Role.OWNER not in self.roles)

    def may(self, operation: str) -> bool:
        has_role = not self.roles.isdisjoint(ALLOWED[operation])
        return has_role or (self.anonymous and operation in _OPEN_TO_ANONYMOUS)

    def reaches(self, playbook: str) -> bool:
        return self.playbooks is None or playbook in self.playbooks

    def authorize(self, operation: str, playbook: str | None) -> None:
        """Refuses alike whether or not the playbook exists, so a refusal tells nothing of it."""
        if not self.may(operation):
            if self.anonymous:
                raise Unauthenticated(
                    f"{operation} is for an owner or a host, and needs the local token of the "
                    "user who runs this gateway. `playfold token local` prints it: send it as "
                    "`Authorization: Bearer …`. That user's commands and Python clients send it "
                    "unless PLAYFOLD_TOKEN is set."
                )
            roles = " or ".join(role for role in Role if role in ALLOWED[operation])
            raise Forbidden(f"{operation} needs the role {roles}, which {self.name!r} lacks.")
        if playbook is not None and not self.reaches(playbook):
            raise Forbidden(f"The token {self.name!r} is not for the playbook {quoted(playbook)}.")


LOCAL_OWNER = Caller("owner", _OWNERS, None)
"""Whoever sends the local token to a service that has no tokens file."""

ANONYMOUS = Caller(
    "owner", frozenset({Role.PRODUCER, Role.AUTHOR, Role.AGENT}), None, anonymous=True
)
"""Whoever does not send that token: the owner of its playbooks, but an agent to their bots.

It may not destroy their events.
"""
