"""A scripted model on loopback. It speaks Chat, Responses, Anthropic's Messages and Gemini.

    provider.script(Reply(calls=[call("get_weather", city="Oslo")]), "It is cold.")
    provider.client().chat.completions.create(...)
    provider.requests[0]["tools"]

A scripted item is a text, a Reply, a Raw, or a function from the request's body to one of those.
`provider.default` answers once the script is used up. It refuses what providers refuse: see
provider_rules.py. The `provider` fixture fails a test that leaves a reply unused, or that makes a
request which is refused or has no reply. A test that expects one clears `provider.refused`.
"""

import json
import threading
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.provider_replies import WRITERS, numbers
from tests.provider_rules import Memory, blocks_of, functions_of, history_of, refusal

# By the last word of a path.
_APIS = {
    "completions": "completions",
    "responses": "responses",
    "input_tokens": "responses",
    "messages": "messages",
    "count_tokens": "messages",
    "generateContent": "gemini",
    "streamGenerateContent": "gemini",
    "countTokens": "gemini",
}
_COUNTS = {
    "input_tokens": "input_tokens",
    "count_tokens": "input_tokens",
    "countTokens": "totalTokens",
}


def call(name, arguments=None, /, **values):
    """A call. `arguments` is the exact text to send, for when it is not to be plain JSON."""
    text = json.dumps(values, ensure_ascii=False) if arguments is None else arguments
    return {"id": f"call_{next(numbers)}", "name": name, "arguments": text}


def search(query):
    return call("search_tools", query=query)


def thinking(signature):
    return [{"type": "thinking", "thinking": "Let me think.", "signature": signature}]


@dataclass
class Reply:
    """A reply.

    `extra` holds more fields of a Chat message. `items` are output items, content blocks or parts
    that come first.
    """

    text: str = ""
    calls: list = field(default_factory=list)
    cut: bool = False
    extra: dict = field(default_factory=dict)
    items: list = field(default_factory=list)


@dataclass
class Raw:
    """An exact answer: a JSON body, or server-sent events, which may come from a generator."""

    body: object = None
    status: int = 200
    headers: dict = field(default_factory=dict)
    events: Iterable | None = None


def failure(status=500, message="The server had an error.", **headers):
    return Raw({"error": {"message": message, "type": "error"}}, status, headers)


def tool_names(body):
    """The names of the tools that a request offers at once."""
    tools = (tool for tool in functions_of(body, others=True) if not tool.get("defer_loading"))
    return [tool.get("name", tool.get("type")) for tool in tools]


def results(body):
    """The text of each tool result in a request, in order."""
    found = []
    for message in history_of(body):
        if message.get("role") == "tool" or message.get("type") == "function_call_output":
            found.append(message.get("content", message.get("output")))
        for part in message.get("parts", ()):
            if "functionResponse" in part:
                found.append(next(iter(part["functionResponse"]["response"].values())))
        found += [block.get("content") for block in blocks_of(message, "tool_result")]
    return found


class Provider:
    def __init__(self):
        self.reset()
        self._clients = []
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.provider = self
        self.origin = f"http://127.0.0.1:{self._server.server_port}"
        self.url = f"{self.origin}/v1"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def reset(self):
        self.requests = []
        self.headers = []
        self.paths = []
        self.refused = []
        self.default = None
        self.disconnected = threading.Event()
        self._script = deque()
        self._memory = Memory()

    def script(self, *replies):
        self._script.extend(replies)

    def client(self):
        from openai import OpenAI

        self._clients.append(OpenAI(base_url=self.url, api_key="test", max_retries=0))
        return self._clients[-1]

    def async_client(self):
        from openai import AsyncOpenAI

        return AsyncOpenAI(base_url=self.url, api_key="test", max_retries=0)

    def close(self):
        for client in self._clients:
            client.close()
        self._server.shutdown()
        self._server.server_close()

    def verify(self):
        assert not self.refused, f"The provider refused: {self.refused}"
        assert not self._script, f"Replies were not used: {list(self._script)}"

    def answer(self, path, body, headers):
        self.requests.append(body)
        self.headers.append(headers)
        self.paths.append(path)
        action = path.partition("?")[0].rpartition("/")[2].rpartition(":")[2]
        api = _APIS.get(action)
        if api is None:
            problem = "no such path"
        else:
            counted = body.get("generateContentRequest", body)
            problem = refusal(counted, api) or self._memory.refusal(counted)
        if action in _COUNTS and not problem:
            return Raw({_COUNTS[action]: len(json.dumps(body)) // 4})
        if problem or not (self._script or self.default):
            self.refused.append(problem or "no reply was scripted")
            return failure(400, self.refused[-1])

        reply = self._script.popleft() if self._script else self.default
        if callable(reply):
            reply = reply(body)
        if isinstance(reply, Raw):
            return reply
        if isinstance(reply, str):
            reply = Reply(reply)
        whole, events = WRITERS[api](reply, body)
        self._memory.note(body, reply, whole)
        if body.get("stream") or "alt=sse" in path:
            return Raw(events=events)
        return Raw(events if action == "streamGenerateContent" else whole)


class _Handler(BaseHTTPRequestHandler):
    disable_nagle_algorithm = True

    def do_POST(self):
        provider = self.server.provider
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        raw = provider.answer(
            self.path, body, {name.lower(): value for name, value in self.headers.items()}
        )
        try:
            self.send_response(raw.status)
            self.send_header(
                "Content-Type", "application/json" if raw.events is None else "text/event-stream"
            )
            for name, value in raw.headers.items():
                self.send_header(name, value)
            self.end_headers()
            if raw.events is None:
                self.wfile.write(json.dumps(raw.body).encode())
            for event in raw.events or ():
                if isinstance(event, dict) and "type" in event:
                    self.wfile.write(f"event: {event['type']}\n".encode())
                data = event if isinstance(event, str) else json.dumps(event)
                self.wfile.write(f"data: {data}\n\n".encode())
        except OSError:
            provider.disconnected.set()

    def log_message(self, *_):
        pass
