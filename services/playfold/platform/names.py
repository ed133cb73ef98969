"""The rules for the names that users give, and the ids that Playfold makes."""

import re
import uuid

from playfold.platform.problems import Cause, InvalidInput, quoted

NAME_RULE = "3 to 48 lowercase letters, digits and hyphens, a letter first"

is_name = re.compile(r"[a-z][a-z0-9-]{2,47}").fullmatch
is_topic_name = re.compile(r"[A-Za-z0-9._-]{1,249}").fullmatch


def check_name(name: str, pointer: str) -> None:
    if not is_name(name):
        raise InvalidInput(
            f"{quoted(name)} is not a valid name. Use {NAME_RULE}.", [Cause(NAME_RULE, pointer)]
        )


def new_id() -> str:
    return str(uuid.uuid4())
