import dataclasses
import json

import pytest
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from tests.provider import Reply, call, tool_names
from tests.topics import TOPICS, ask, definitions

from toolsift import Agent, RequestError, Router
from toolsift.decisions import Totals, span_writer
from toolsift.integrations import wrap

# These come late in the catalog and have nothing to do with the weather.
FAR = ["get_violin", "get_dinosaur", "get_origami", "get_tattoo", "get_firewall"]


def names(decision):
    return [tool.name for tool in decision.offered]


def left_out(offered):
    return next(name for name in FAR if name not in offered)


def chat(client, **more):
    request = {"model": "m", "messages": [ask("weather")], "tools": definitions()}
    return client.chat.completions.create(**request | more)


def test_a_router_reports_each_selection_and_no_text():
    seen = []
    router = Router(definitions(), on_decision=seen.append)
    router.warm()
    selection = router.select("Look up a taxi for Mr Secret. Look up the weather for Ms Secret")
    router.select_many(iter(["Look up the chess", "Look up the yoga"]))

    decision = seen[0]
    assert (len(seen), decision.origin, names(decision)) == (3, "select", selection.names)
    assert selection[0].reason.startswith(decision.offered[0].reason)
    assert any("Secret" in pick.reason for pick in selection)
    assert (decision.tokens_saved, decision.called) == (selection.tokens_saved, None)
    assert "Secret" not in json.dumps(decision.to_dict()) + repr(decision)
    assert decision.to_run()["messages"][0]["content"].endswith("Ms Secret")
    with pytest.raises(dataclasses.FrozenInstanceError):
        decision.searches = 1


def test_the_revision_follows_the_tools_and_what_they_were_taught():
    router = Router(definitions())
    revisions = [router.revision]
    assert Router(definitions()).revision == router.revision
    router.learn([{"query": "is it raining", "expected": ["get_weather"]}])
    revisions.append(router.revision)
    router.remove("get_chess")
    assert len({*revisions, router.revision}) == 3


def test_a_broken_callback_fails_no_request_and_logs_no_text(caplog):
    def broken(decision):
        raise ValueError(decision.messages[0].text)

    request = "Look up the weather for Ms Secret"
    assert Router(definitions(), on_decision=broken).select(request).names[0] == "get_weather"
    assert "ValueError" in caplog.text
    assert "Secret" not in caplog.text


def test_an_async_callback_is_refused():
    async def callback(decision):
        pass

    with pytest.raises(RequestError, match="plain function"):
        Router(on_decision=callback)


@pytest.mark.parametrize("stream", [False, True])
def test_wrap_reports_a_search_and_the_miss(provider, stream):
    seen = []
    client = wrap(provider.client(), whole_up_to=0, on_decision=seen.append)
    provider.script(Reply(calls=[call("get_weather")]))
    chat(client)
    far = left_out(names(seen[0]))
    provider.script(Reply(calls=[call("search_tools", query=far)]), Reply(calls=[call(far)]))
    list(chat(client, stream=stream))

    hit, miss = seen
    assert (hit.called, hit.missed, hit.searches) == (("get_weather",), (), 0)
    assert ["search_tools", "call_tool", *names(hit)] == tool_names(provider.requests[0])
    assert (miss.called, miss.missed, miss.searches) == ((far,), (far,), 1)
    assert miss.tokens_saved < hit.tokens_saved - hit.tokens
    totals = Totals()
    for decision in seen:
        totals.add(decision)
    assert (totals.steps, totals.miss_rate) == (2, 0.5)


@pytest.mark.parametrize("stream", [False, True])
def test_shadow_mode_sends_the_request_as_it_is(provider, stream):
    seen = []
    client = wrap(provider.client(), whole_up_to=0, shadow=True, on_decision=seen.append)
    provider.script(Reply(calls=[call(name) for name in ["get_weather", *FAR]]))
    list(chat(client, stream=stream))

    assert provider.requests[0]["tools"] == definitions()
    [decision] = seen
    assert (decision.shadow, decision.skipped, decision.tool_count) == (True, "", 50)
    assert decision.missed == tuple(name for name in FAR if name not in names(decision)) != ()


def test_shadow_mode_still_applies_the_filter(provider):
    provider.script("Cold.")
    chat(wrap(provider.client(), shadow=True, deny=["get_chess"], whole_up_to=0))
    assert tool_names(provider.requests[0]) == [f"get_{t}" for t in TOPICS if t != "chess"]


def test_shadow_mode_follows_a_stored_response(provider):
    seen = []
    client = wrap(provider.client(), whole_up_to=0, shadow=True, on_decision=seen.append)
    provider.script("Cold.", "Check.")
    request = {"model": "m", "tools": definitions("responses")}
    first = client.responses.create(input="Look up the weather", **request)
    client.responses.create(input="Look up the chess", previous_response_id=first.id, **request)
    assert (seen[0].reply_id, seen[1].follows, seen[1].skipped) == (first.id, first.id, "")
    assert {"get_weather", "get_chess"} <= set(names(seen[1]))


def test_a_count_of_tokens_and_a_request_without_tools_are_no_decisions(provider):
    seen = []
    client = wrap(provider.client(), whole_up_to=0, on_decision=seen.append)
    client.responses.input_tokens.count(model="m", input="weather", tools=definitions("responses"))
    provider.script("Hello.")
    client.chat.completions.create(model="m", messages=[ask("weather")])
    assert seen == []


@pytest.mark.parametrize("api", ["chat", "responses"])
def test_an_agent_counts_a_tool_that_it_had_to_search_for_as_missed(provider, api):
    seen = []
    agent = Agent(
        Router(definitions()),
        client=provider.client(),
        model="m",
        api=api,
        loading="grow",
        handlers={f"get_{topic}": lambda: "ok" for topic in TOPICS},
        on_decision=seen.append,
    )
    provider.script("Cold.")
    agent.run([ask("weather")])
    far = left_out(names(seen.pop()))
    provider.script(Reply(calls=[call("search_tools", query=far)]), Reply(calls=[call(far)]), "Ok.")
    agent.run([ask("weather")])
    assert [(each.searches, each.called, each.missed) for each in seen] == [
        (1, (), ()),
        (0, (far,), (far,)),
        (0, (), ()),
    ]


def test_a_span_follows_the_conventions_for_retrieval():
    exporter = InMemorySpanExporter()
    tracing = TracerProvider(shutdown_on_exit=False)
    tracing.add_span_processor(SimpleSpanProcessor(exporter))
    router = Router(definitions(), on_decision=span_writer(tracing, documents=True))
    with tracing.get_tracer("app").start_as_current_span("turn") as turn:
        selection = router.select("Look up the weather for Ms Secret")

    span = exporter.get_finished_spans()[0]
    assert (span.name, span.kind.name) == ("retrieval", "INTERNAL")
    assert span.parent.span_id == turn.get_span_context().span_id
    assert span.attributes["gen_ai.operation.name"] == "retrieval"
    assert span.attributes["toolsift.tokens.saved"] == selection.tokens_saved
    documents = json.loads(span.attributes["gen_ai.retrieval.documents"])
    assert documents[0] == {"id": "get_weather", "score": selection[0].score}
    assert "Secret" not in span.to_json()
