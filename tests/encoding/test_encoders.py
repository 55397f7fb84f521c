import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest
from openai import OpenAI

from toolsift import EncoderError, OnnxEncoder, OpenAIEncoder, Router, SentenceTransformerEncoder
from toolsift.encoding import embed
from toolsift.encoding._language import is_english
from toolsift.encoding._update import load_update, save_update
from toolsift.tuning._trainer import Trainer

TOOLS = [
    {"name": "get_weather", "description": "Current weather for a city."},
    {"name": "send_email", "description": "Send an email."},
    {"name": "book_flight", "description": "Book a flight."},
]
TEXTS = [
    "where is the on-call runbook?",
    "get weather: Current weather for a city. (city, unit c/f)",
    "one two " * 50,
]


@pytest.mark.parametrize("update", [False, True])
@pytest.mark.parametrize(
    ("language", "extra"), [("english", []), ("multilingual", ["帮我查一下明天北京的天气"])]
)
def test_onnx_matches_sentence_transformers(language, extra, update):
    encoder, texts = OnnxEncoder(language, update=update), TEXTS[:2] + extra
    reference = Trainer(encoder).model.encode(texts, normalize_embeddings=True)
    assert np.vecdot(embed(encoder, texts), reference).min() >= 0.98


def test_a_vector_does_not_depend_on_its_batch():
    encoder = OnnxEncoder()
    assert (encoder.encode(TEXTS * 8)[0] == encoder.encode(TEXTS[:1])[0]).all()


def test_a_span_is_near_its_own_text():
    encoder, text = OnnxEncoder(), "send Ann an email and book a flight"
    spans = encoder.encode_spans(text, [(0, 17), (18, len(text))])[1:]
    assert (spans @ encoder.encode(["send an email", "book a flight"]).T).argmax(
        axis=1
    ).tolist() == [0, 1]


def test_a_sentence_transformers_model_never_ranks_text_that_it_cannot_read():
    encoder = SentenceTransformerEncoder("sentence-transformers/all-MiniLM-L6-v2")
    router = Router(TOOLS, encoder=encoder)
    assert not encoder.reads("今天会下雨吗")
    assert [router.select(text).names[0] for text in ("will it rain", "今天会下雨吗")] == [
        "get_weather"
    ] * 2


def test_an_embeddings_endpoint():
    stock, batches = OnnxEncoder(update=False), []

    class Endpoint(BaseHTTPRequestHandler):
        def do_POST(self):
            batches.append(
                texts := json.loads(self.rfile.read(int(self.headers["content-length"])))["input"]
            )
            rows = [
                {"index": index, "embedding": row}
                for index, row in enumerate(stock.encode(texts).tolist())
            ]
            self.send_response(200)
            self.send_header("content-type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps({"data": rows[::-1]}).encode())

    with HTTPServer(("127.0.0.1", 0), Endpoint) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        with OpenAI(base_url=f"http://127.0.0.1:{server.server_port}", api_key="-") as client:
            try:
                picked = Router(TOOLS, encoder=OpenAIEncoder("any", client=client)).select(
                    "get me a plane ticket"
                )
            finally:
                server.shutdown()
    assert picked.names[0] == "book_flight"
    assert batches[-1] == ["get me a plane ticket"]


@pytest.mark.parametrize(
    "rows", [lambda count: np.ones((count + 1, 4)), lambda count: np.full((count, 4), np.nan)]
)
def test_a_faulty_encoder_is_named(rows):
    class Faulty:
        name = "faulty"

        def encode(self, texts):
            return rows(len(texts))

    with pytest.raises(EncoderError, match="faulty must return one row"):
        Router(TOOLS, encoder=Faulty())


@pytest.mark.parametrize(
    "text", ["ok", "hello", "delete task", "k8s pods", "send an email to José García"]
)
def test_english(text):
    assert is_english(text)


@pytest.mark.parametrize(
    "text", ["wo ist mein Paket", "Busca un cliente por nombre", "deploy 回滚", "где посылка"]
)
def test_not_english(text):
    assert not is_english(text)


class Unused:
    name = "unused"

    def encode(self, texts):
        raise AssertionError(texts)


def test_english_tools_that_quote_chinese_do_not_need_the_multilingual_model():
    quoting = {
        "name": "air_quality",
        "description": "The air quality index of a city, such as Oslo or 北京.",
    }
    assert (
        Router([*TOOLS, quoting], multilingual_encoder=Unused()).select("smog today?").names[0]
        == "air_quality"
    )


@pytest.mark.parametrize("words", ["unstar gist", "zpa delete pra portal"])
def test_jargon_does_not_need_the_multilingual_model(words):
    name = words.replace(" ", "_")
    jargon = [
        {"name": name, "description": words.capitalize()},
        {"name": "echo", "description": "Echo"},
    ]
    others = [
        {"name": f"report_{number}", "description": "Show the report."} for number in range(40)
    ]
    assert Router(jargon + others, multilingual_encoder=Unused()).select(words).names[0] == name


def test_an_update_survives_four_bits(tmp_path):
    change = np.random.default_rng(0).normal(size=(8, 384)).astype(np.float32)
    save_update({"weight": change, "bias": change[0]}, tmp_path / "update", base="any")
    loaded = load_update(tmp_path / "update")
    assert np.linalg.norm(loaded["weight"] - change) < 0.12 * np.linalg.norm(change)
    assert (loaded["bias"] == change[0]).all()


@pytest.mark.parametrize("content", [b"", b"not weights"])
def test_a_file_that_is_no_update_is_named(tmp_path, content):
    (path := tmp_path / "update").write_bytes(content)
    with pytest.raises(EncoderError, match="update"):
        OnnxEncoder(update=path).encode(["hello"])
