import pytest

from toolsift import Catalog, CatalogError, RequestError, Router

REQUEST = "email Ann the weather"


@pytest.mark.parametrize(("k", "count"), [(1, 1), (10, 10), (21, 21), (10**12, 22)])
def test_k_is_exact(router, k, count):
    assert len(set(router.select(REQUEST, k=k).names)) == count


def test_small_and_empty_catalogs(tools):
    assert len(Router(tools[:3]).select(REQUEST)) == 3
    assert Router([]).select(REQUEST).names == []
    assert Router(tools).select(REQUEST, allow=[]).names == []


@pytest.mark.parametrize("options", [{"k": 0}, {"k": True}, {"k": 2.5}, {"budget": -1}, {"top": 3}])
def test_bad_options(router, options):
    with pytest.raises(RequestError, match=next(iter(options))):
        router.select(REQUEST, **options)


@pytest.mark.parametrize("option", ["allow", "deny", "always"])
def test_a_name_that_matches_nothing_is_an_error(router, option):
    with pytest.raises(CatalogError, match="Did you mean 'send_email'"):
        router.select(REQUEST, **{option: ["send_emial"]})


def test_a_filter_never_shortens_the_list_and_wins_over_everything(router):
    picked = router.select("send_email now", k=10, deny=["*_email"], always=["delete_email"])
    assert len(picked) == 10
    assert not [pick for pick in (*picked, *picked.near_misses) if "email" in pick.name]


def test_a_predicate_is_asked_each_time(router):
    permitted = {"set_alarm"}

    def allow(tool):
        return tool.name in permitted

    assert router.select(REQUEST, allow=allow).names == ["set_alarm"]
    permitted.add("send_email")
    assert router.select(REQUEST, allow=allow).names == ["send_email", "set_alarm"]


def test_always_wins_over_the_budget_and_k(router):
    assert set(router.select(REQUEST, always=["set_alarm", "help"], k=1, budget=1).names) == {
        "set_alarm",
        "help",
    }


def test_the_budget_and_the_token_report(tools):
    router = Router(tools, count_tokens=lambda text: 10)
    picked = router.select(REQUEST, budget=35, k=10)
    assert picked.names == router.select(REQUEST, k=3).names
    assert (picked.tokens, picked.tokens_saved, picked.tokens_estimated) == (30, 190, False)
    assert router.select(REQUEST, k=1, allow="*_email").tokens_saved == 20
    assert Router(tools).select(REQUEST).tokens_estimated


def test_prerequisites_come_along_unless_denied(tools):
    tools[1]["requires"], tools[-1]["requires"] = ["frobnicate"], ["help", "get_weather"]
    router = Router(tools)
    reasons = {pick.name: pick.reason for pick in router.select("weather in Oslo")}
    assert (reasons["frobnicate"], reasons["help"]) == (
        "needed by get_weather",
        "needed by frobnicate",
    )
    assert "frobnicate" not in router.select("weather in Oslo", deny="frobnicate").names


def test_a_selection_exports_and_resolves_only_its_own_tools(router):
    picked = router.select("weather in Oslo", k=1)
    assert [tool["function"]["name"] for tool in picked.to_openai()] == ["get_weather"]
    assert picked.to_gemini()[0]["functionDeclarations"][0]["name"] == "get_weather"
    assert [
        export()[0]["name"] for export in (picked.to_responses, picked.to_anthropic, picked.to_mcp)
    ] == picked.names * 3
    assert picked.resolve("get_weather", '{"city": "Oslo"}') == (
        router.catalog["get_weather"],
        {"city": "Oslo"},
    )
    with pytest.raises(CatalogError, match="no tool named"):
        picked.resolve("delete_email")


@pytest.mark.parametrize(
    "description",
    [
        "Current weather for a city. Best.",
        "weather forecast city rain email flight hotel parcel " * 8,
    ],
)
def test_a_flood_from_one_source_does_not_fill_the_list(tools, description):
    junk = Catalog(
        [{"name": f"get_weather_{n}", "description": description} for n in range(200)],
        source="junk",
    )
    assert (
        "get_weather"
        in Router([Catalog(tools, source="own"), junk])
        .select("what's the weather in Oslo", k=5)
        .names
    )
