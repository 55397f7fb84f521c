"""Text to vectors."""

from toolsift.encoding._base import WEIGHTS
from toolsift.encoding._language import drop_stray_script, english_word_count, is_english
from toolsift.encoding._onnx import OnnxEncoder, default_encoder
from toolsift.encoding._openai import OpenAIEncoder
from toolsift.encoding._protocol import Encoder, Span, Vectors, embed, embed_passages, span_masks
from toolsift.encoding._scripts import has_other_script, plain_letters
from toolsift.encoding._sentence_transformers import SentenceTransformerEncoder
from toolsift.encoding._store import DiskStore, VectorStore, embed_stored, save_vectors
from toolsift.encoding._update import load_update, save_update

__all__ = [
    "WEIGHTS",
    "DiskStore",
    "Encoder",
    "OnnxEncoder",
    "OpenAIEncoder",
    "SentenceTransformerEncoder",
    "Span",
    "VectorStore",
    "Vectors",
    "default_encoder",
    "drop_stray_script",
    "embed",
    "embed_passages",
    "embed_stored",
    "english_word_count",
    "has_other_script",
    "is_english",
    "load_update",
    "plain_letters",
    "save_update",
    "save_vectors",
    "span_masks",
]
