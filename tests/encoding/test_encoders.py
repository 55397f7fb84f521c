import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import numpy as np
import pytest
from corpus import CORPUS
from huggingface_hub import hf_hub_download
from openai import OpenAI
from tests.topics import TOPICS, plain_definitions

from toolsift import EncoderError, OnnxEncoder, OpenAIEncoder, Router, SentenceTransformerEncoder
from toolsift.encoding import embed
from toolsift.encoding._base import MULTILINGUAL
from toolsift.encoding._model_files import model_folder
from toolsift.encoding._tokenizers import load_tokenizer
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
    cosines = spans @ encoder.encode(["send an email", "book a flight"]).T
    assert cosines.argmax(axis=1).tolist() == [0, 1]


def test_a_sentence_transformers_model_never_ranks_text_that_it_cannot_read():
    encoder = SentenceTransformerEncoder("sentence-transformers/all-MiniLM-L6-v2")
    router = Router(TOOLS, encoder=encoder)
    assert not encoder.reads("今天会下雨吗")
    assert [router.select(text).names[0] for text in ("will it rain", "今天会下雨吗")] == [
        "get_weather"
    ] * 2


@contextmanager
def endpoint(most_inputs):
    """An encoder at a stand-in embeddings endpoint, and the batches that it is sent."""
    stock = OnnxEncoder(update=False)
    batches = []

    class Endpoint(BaseHTTPRequestHandler):
        def do_POST(self):
            texts = json.loads(self.rfile.read(int(self.headers["content-length"])))["input"]
            batches.append(texts)
            if len(texts) > most_inputs:
                self.answer(400, {"error": {"message": "batch size is invalid"}})
                return
            vectors = stock.encode(texts).tolist()
            rows = [{"index": index, "embedding": row} for index, row in enumerate(vectors)]
            self.answer(200, {"data": rows[::-1]})

        def answer(self, status, body):
            self.send_response(status)
            self.send_header("content-type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

    with HTTPServer(("127.0.0.1", 0), Endpoint) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            with OpenAI(base_url=f"http://127.0.0.1:{server.server_port}", api_key="-") as client:
                yield OpenAIEncoder("any", client=client), batches
        finally:
            server.shutdown()


@pytest.mark.parametrize("most_inputs", [2048, 10, 1])
def test_an_embeddings_endpoint_with_any_limit_on_inputs(most_inputs):
    with endpoint(most_inputs) as (encoder, batches):
        router = Router(plain_definitions(), encoder=encoder, cache=False)
        assert router.select("what erupts with lava").names[0] == "get_volcano"
        assert batches[-1] == ["what erupts with lava"]
        batches.clear()
        encoder.encode(TOPICS)
        assert max(map(len, batches)) <= most_inputs


def test_an_endpoint_that_refuses_everything_is_quoted():
    with endpoint(0) as (encoder, _), pytest.raises(EncoderError, match="batch size is invalid"):
        Router(TOOLS, encoder=encoder, cache=False)


def test_sentencepiece_gives_the_tokens_that_the_model_was_trained_on():
    trained_on = hf_hub_download(
        MULTILINGUAL.repository, "tokenizer.json", revision=MULTILINGUAL.revision
    )
    reference = load_tokenizer(Path(trained_on))
    tokenize = load_tokenizer(model_folder(MULTILINGUAL, None) / MULTILINGUAL.tokenizer)
    odd = ["", " ", " two  spaces ", "a\nb\n", "ﬁnd ① é…", "x😀🫠𠀀y", "很长" * 400]
    corpus = (CORPUS / "requests" / "bilingual_office.txt").read_text(encoding="utf-8")
    # After a combining accent the ends differ: tokenizer.json's stops short of the accent.
    assert tokenize("cafe\u0301 au").ids == reference("cafe\u0301 au").ids
    for text in odd + corpus.splitlines():
        tokens = tokenize(text)
        expected = reference(text)
        assert tokens.ids == expected.ids, text
        assert [end for _, end in tokens.offsets] == [end for _, end in expected.offsets], text


def test_an_update_for_the_other_model_is_refused():
    with pytest.raises(EncoderError, match="Check the language"):
        OnnxEncoder("english", update=MULTILINGUAL.update)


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
