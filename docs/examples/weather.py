"""The whole loop, with no API key: python docs/examples/weather.py

A scripted stand-in plays the model behind the real OpenAI SDK.
For a real one, pass `OpenAI()` and a model's name.
"""

import json
from pathlib import Path
from typing import Literal

import httpx2
from openai import OpenAI

from toolsift import Agent, Catalog, Router


def get_temperature(city: str, unit: Literal["celsius", "fahrenheit"] = "celsius") -> dict:
    """查询一个城市今天的天气和气温。

    Args:
        city: 城市名，例如 北京。
    """
    sky, celsius = {"北京": ("晴", 3), "上海": ("小雨", 11)}[city]
    return {
        "city": city,
        "sky": sky,
        "degrees": celsius if unit == "celsius" else celsius * 9 / 5 + 32,
    }


def stand_in(request: httpx2.Request) -> httpx2.Response:
    """Makes two calls at once, one of them wrong. It corrects that when told, and then answers."""
    body = json.loads(request.content)
    results = [
        json.loads(message["content"]) for message in body["messages"] if message["role"] == "tool"
    ]
    if not results:
        print("offered:", ", ".join(tool["function"]["name"] for tool in body["tools"]))
        wanted = [{"city": "北京"}, {"city": "上海", "unit": "摄氏"}]
    else:
        wanted = [{"city": "上海", "unit": "celsius"}] if "error" in results[-1] else []
    calls = [
        {
            "id": f"call_{at}",
            "type": "function",
            "function": {"name": "get_temperature", "arguments": json.dumps(each)},
        }
        for at, each in enumerate(wanted, len(results))
    ]
    answer = "；".join(
        f"{each['city']}{each['sky']}，{each['degrees']}°C" for each in results if "sky" in each
    )
    message = {
        "role": "assistant",
        **({"tool_calls": calls} if calls else {"content": f"{answer}。"}),
    }
    return httpx2.Response(200, json={"choices": [{"message": message, "finish_reason": "stop"}]})


catalog = Catalog.load(Path(__file__).parents[2] / "catalog" / "workplace.jsonl").with_tools(
    [get_temperature]
)
client = OpenAI(api_key="none", http_client=httpx2.Client(transport=httpx2.MockTransport(stand_in)))
agent = Agent(Router(catalog), client=client, model="stand-in")

print(f"{len(catalog)} tools")
result = agent.run("北京和上海的天气？")
for outcome in result.outcomes:
    print(f"{outcome.id} {outcome.name}: {outcome.content}")
print(result.text)
