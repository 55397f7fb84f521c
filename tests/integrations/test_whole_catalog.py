from tests.topics import TOPICS, ask

from toolsift import Router
from toolsift.integrations import wrap


def test_an_export_of_more_tools_than_chat_takes_feeds_wrap(provider):
    tools = [
        {"name": f"{verb}_{topic}", "description": f"{verb.title()} the {topic}."}
        for topic in TOPICS[:48]
        for verb in ("get", "rate", "share", "rename")
    ]
    router = Router(tools)
    exported = router.exporter.export(router.catalog, "openai")
    provider.script("Sunny.")
    wrap(provider.client()).chat.completions.create(
        model="m", messages=[ask("weather")], tools=exported
    )
    sent = [tool["function"]["name"] for tool in provider.requests[0]["tools"]]
    assert len(exported) == 192
    assert len(sent) <= 128
    assert "get_weather" in sent
