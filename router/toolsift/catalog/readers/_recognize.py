"""Tell what kind of thing a JSON object is, where it is not a tool."""

from toolsift._json import Json, camel, mapping
from toolsift.catalog.readers._definition import body_of, schema_key, unread_keys

# The built-in tools and markers of Gemini and Bedrock, which are each an object with one such key.
_NATIVE_KEYS = frozenset(
    {"codeExecution", "computerUse", "enterpriseWebSearch", "exaAiSearch", "fileSearch"}
    | {"googleMaps", "googleSearch", "googleSearchRetrieval", "parallelAiSearch", "retrieval"}
    | {"urlContext", "cachePoint", "systemTool"}
)
# Keys that providers allow on a tool, and that toolsift has no use for.
_PROVIDERS_KEYS = frozenset(
    {"outputSchema", "icons", "execution", "meta", "inputExamples", "cacheControl"}
    | {"deferLoading", "allowedCallers", "response", "responseJsonSchema", "behavior"}
)
_CONVERT = "Convert it to OpenAPI, or to a list of tools."
_START = "Load each server's saved tools/list result, or start them with `toolsift mcp`."
# By a key that only that format has: what it is, and the remedy.
_OTHER_FORMATS = {
    "mcpServers": f"lists MCP servers, not tools. {_START}",
    "mcp_servers": f"lists MCP servers, not tools. {_START}",
    "asyncapi": f"is an AsyncAPI document, which is not supported. {_CONVERT}",
    "openrpc": f"is an OpenRPC document, which is not supported. {_CONVERT}",
    "smithy": f"is a Smithy model, which is not supported. {_CONVERT}",
    "swaggerVersion": f"is a Swagger 1 document, which is not supported. {_CONVERT}",
    "__export_format": f"is an Insomnia export, which is not supported. {_CONVERT}",
    "__schema": f"is a GraphQL schema, which is not supported. {_CONVERT}",
    "name_for_model": "is a plugin manifest. Load the OpenAPI document that its 'api' names.",
    "_postman_variable_scope": "is a Postman environment. Load the collection instead.",
}


def is_openapi(value: object) -> bool:
    document = mapping(value)
    has_version = "openapi" in document or "swagger" in document
    return has_version and ("name" not in document or "paths" in document)


def is_discovery(value: Json) -> bool:
    return value.get("kind") == "discovery#restDescription"


def is_postman(value: Json) -> bool:
    return isinstance(value.get("item"), list) and isinstance(value.get("info"), dict)


def other_format(value: Json) -> str:
    """What a document is and what to do with it, if its format is known and cannot be read."""
    for key in (*value, *mapping(value.get("data"))):
        if key in _OTHER_FORMATS:
            return _OTHER_FORMATS[key]
    if "requests" in value and "order" in value:
        return "is a Postman v1 collection, which is not supported. Export it as v2.1."
    if "entries" in mapping(value.get("log")):
        return f"is a HAR recording, which is not supported. {_CONVERT}"
    return ""


def native_kind(value: Json) -> str:
    """What a provider's own tool is called, or nothing if this is not one."""
    kind = value.get("type")
    if isinstance(kind, str) and kind != "function" and body_of(value) is value:
        name = value.get("name") or mapping(value.get(kind)).get("name")
        return f"{kind} {name}" if name else kind
    keys = [key for key, setting in value.items() if setting is not None]
    if all(camel(key) in _NATIVE_KEYS for key in keys):
        return ", ".join(keys)
    return ""


def stray_keys(value: Json) -> list[str]:
    """The keys that no provider's tool has."""
    return [key for key in unread_keys(value) if camel(key) not in _PROVIDERS_KEYS]


def is_larger_than_a_tool(value: Json) -> bool:
    """Whether an object with a name, and no real schema, lists things of its own.

    A CI pipeline has a name and `parameters`, and an agent's card has a name and a description.
    """
    schema = mapping(value.get(schema_key(value) or ""))
    if "name" not in value or "type" in schema or "properties" in schema:
        return False
    for key in stray_keys(value):
        members = value[key]
        if isinstance(members, dict):
            members = list(members.values())
        if isinstance(members, list) and all(isinstance(member, dict) for member in members):
            return True
    return False


def lists_servers(value: object) -> bool:
    """Whether this maps the names of servers to their tools."""
    servers = mapping(value).values()
    return any(map(_has_tools, servers)) and all(isinstance(each, dict | list) for each in servers)


def _has_tools(server: object) -> bool:
    tools = server.get("tools") if isinstance(server, dict) else server
    if isinstance(tools, dict):
        return bool(tools) and all(isinstance(each, dict) for each in tools.values())
    if not isinstance(tools, list) or not tools or not isinstance(tools[0], dict):
        return False
    # A bare list could be of anything, unless its first member has parameters.
    return tools is not server or schema_key(body_of(tools[0])) is not None
