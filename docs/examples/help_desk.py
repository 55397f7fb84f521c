"""A scripted help desk, for trying docs/learning-from-production.md with no model and no key.

    python docs/examples/help_desk.py model      # a stand-in for the provider, on port 8700
    python docs/examples/help_desk.py agent      # 60 conversations through toolsift's proxy

The "model" follows the desk's procedures. It searches for a tool that it was not sent.
"""

import argparse
import json
import random
import uuid
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

from openai import OpenAI

CATALOG = Path(__file__).parents[2] / "catalog/workplace.jsonl"
NAMES = ["Ana", "Bo", "Chidi", "Dara", "Emre", "Farah", "Goran", "Hana", "Ivo", "Jun", "Kofi"]
# The tools that each procedure calls, in order, and some ways to ask for it.
PROCEDURES = {
    ("lookup_employee", "unlock_account", "slack_send_dm", "jira_create_issue"): [
        "{} is locked out after too many attempts",
        "{} can't sign in, it says the account is locked",
        "please unlock {}'s account",
    ],
    ("list_orders", "refund_order", "crm_log_activity", "send_email"): [
        "{} wants their money back for the broken lamp",
        "refund {}'s last order",
        "{} was charged twice and needs a refund",
    ],
    ("search_logs", "get_deploy_status", "rollback_production", "slack_post_message"): [
        "{} says checkout is throwing errors in production",
        "{} reports 500s since this morning's release",
        "the site is failing for {}, find out why and undo it",
    ],
    ("get_leave_balance", "submit_leave_request", "gcal_create_event", "slack_set_status"): [
        "{} wants next Friday off",
        "book two days of vacation for {}",
        "{} is taking annual leave next week",
    ],
}


def calls_by_request():
    calls = {}
    for tools, wordings in PROCEDURES.items():
        for wording in wordings:
            for name in NAMES:
                calls[wording.format(name)] = tools
    return calls


CALLS = calls_by_request()


def next_message(request):
    """What the stand-in model says to a Chat request."""
    messages = request["messages"]
    procedure = next(tools for text, tools in CALLS.items() if text in messages[0]["content"])
    done = sum(str(message["content"]).startswith("Done") for message in messages)
    if done == len(procedure):
        return {"role": "assistant", "content": "That is all taken care of."}

    needed = procedure[done]
    listed = [tool["function"]["name"] for tool in request["tools"]]
    if needed in listed:
        function = {"name": needed, "arguments": "{}"}
    else:
        function = {"name": "search_tools", "arguments": json.dumps({"query": needed})}
    call = {"id": f"call_{uuid.uuid4().hex[:12]}", "type": "function", "function": function}
    return {"role": "assistant", "content": None, "tool_calls": [call]}


class Model(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        message = next_message(request)
        reason = "tool_calls" if "tool_calls" in message else "stop"
        choice = {"index": 0, "message": message, "finish_reason": reason}
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps({"id": "reply", "choices": [choice]}).encode())

    def log_message(self, *_):
        pass


def run_agent(base_url, seed):
    """An ordinary agent loop that sends all of its tools. Only its base URL is toolsift's."""
    tools = []
    for line in CATALOG.read_text(encoding="utf-8").splitlines():
        tool = json.loads(line)
        function = {key: tool[key] for key in ("name", "description", "parameters")}
        tools.append({"type": "function", "function": function})

    with OpenAI(base_url=base_url, api_key="unused") as client:
        for text in random.Random(seed).sample(list(CALLS), 60):
            messages = [{"role": "user", "content": text}]
            while True:
                reply = client.chat.completions.create(model="m", messages=messages, tools=tools)
                message = reply.choices[0].message
                if not message.tool_calls:
                    break
                messages.append(message.to_dict())
                for call in message.tool_calls:
                    messages.append({"role": "tool", "tool_call_id": call.id, "content": "Done."})
    print("60 conversations are done.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("part", choices=["model", "agent"])
    parser.add_argument("--port", type=int, default=8700, help="the model's")
    parser.add_argument("--base-url", default="http://localhost:8765/v1", help="the agent's")
    parser.add_argument("--seed", type=int, default=1, help="another gives other conversations")
    options = parser.parse_args()
    if options.part == "model":
        HTTPServer(("127.0.0.1", options.port), Model).serve_forever()
    else:
        run_agent(options.base_url, options.seed)
