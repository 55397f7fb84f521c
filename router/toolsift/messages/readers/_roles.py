"""The names that providers and frameworks give to each speaker."""

from toolsift._errors import RequestError
from toolsift.messages._message import Role

_ROLES: dict[str, Role] = {
    "system": "system",
    "developer": "system",
    "user": "user",
    "human": "user",
    "assistant": "assistant",
    "ai": "assistant",
    "model": "assistant",
    "tool": "tool",
    "function": "tool",
}


def read_role(given: object) -> Role:
    # Cases that people write by hand say "User" as often as "user".
    role = _ROLES.get(str(given).strip().lower())
    if role is None:
        raise RequestError(
            f"has the role {given!r:.60}. The roles are system, user, assistant and tool."
        )
    return role
