"""Which encoder reads what. None of these texts is in the classifier's training data."""

from pathlib import Path

import pytest
from corpus import read_corpus

from toolsift import Router
from toolsift.encoding import is_english

WORKPLACE = Path(__file__).parents[2] / "catalog" / "workplace.jsonl"
TOOLS = [
    {"name": "get_weather", "description": "Current weather for a city."},
    {"name": "send_email", "description": "Send an email."},
]
ENGLISH = [
    "ok",
    "hello",
    "delete task",
    "k8s pods",
    "email José García",
    "email Jose\u0301 Garci\u0301a",
    "José García needs a refund",
    "mail jose.garcia@correo.es",
    "hotel in Rio de Janeiro",
    "weather in Tōkyō",
    "tornado warning Oklahoma #0",
    "ﬁnd the ofﬁce ﬂoor plan",
    "ｓｅｎｄ ａｎ ｅｍａｉｌ",
    "assign issue 4 to 李伟",
    "email 李伟",
    "what is 王小明's phone number",
    "weather in 北京",
    "trains from 東京 to 大阪",
    "call Иван Петров tomorrow",
    "send the invoice to محمد علي",
    "book a table for प्रिया",
    "translate 今天天气很好 to French",
    'open the folder "报销单"',
]
FOREIGN = [
    "quên mật khẩu",
    "Passwort vergessen",
    "hủy đơn hàng",
    "wo ist mein Paket",
    "Busca un cliente por nombre",
    "Taxi zum Flughafen",
    "где посылка",
    "deploy 回滚",
    "把 feature branch merge 到 main",
    "Error: connection to the server failed 怎么办",
    "请把 the quick brown fox jumps over the lazy dog 翻译成中文",
    "how to 退款",
    "PDF 转换",
    "李伟",
]


class Unused:
    name = "unused"

    def encode(self, texts):
        raise AssertionError(texts)


@pytest.mark.parametrize("text", ENGLISH)
def test_english_needs_no_second_model(text):
    assert is_english(text)
    assert Router(TOOLS, multilingual_encoder=Unused()).select(text).names


@pytest.mark.parametrize("text", FOREIGN)
def test_not_english(text):
    assert not is_english(text)


def test_these_texts_are_not_trained_on():
    phrases = {text.lower() for catalog in read_corpus() for text, _ in catalog.phrases}
    assert phrases
    assert phrases.isdisjoint(text.lower() for text in ENGLISH + FOREIGN)


def test_a_short_foreign_request_is_understood():
    router = Router(WORKPLACE)
    assert "reset_password" in router.select("quên mật khẩu").names
    assert "reset_password" in router.select("Passwort vergessen").names
    assert "cancel_order" in router.select("hủy đơn hàng").names


def test_english_tools_that_quote_chinese_need_no_second_model():
    quoting = {
        "name": "air_quality",
        "description": "The air quality index of a city, such as Oslo or 北京.",
    }
    router = Router([*TOOLS, quoting], multilingual_encoder=Unused())
    assert router.select("smog today?").names[0] == "air_quality"


@pytest.mark.parametrize("words", ["unstar gist", "zpa delete pra portal"])
def test_jargon_needs_no_second_model(words):
    name = words.replace(" ", "_")
    tools = [
        {"name": name, "description": words.capitalize()},
        {"name": "echo", "description": "Echo"},
    ]
    tools += [{"name": f"report_{n}", "description": "Show the report."} for n in range(40)]
    assert Router(tools, multilingual_encoder=Unused()).select(words).names[0] == name
