"""Cheap encoders, for sizes at which embedding would take minutes and hide all else."""

import zlib

import numpy as np

_BUCKETS = 4096


class WordSums:
    """Sums a random vector for each word. Its vectors are as long as the default encoders'."""

    name = "word-sums"
    table = np.random.default_rng(0).standard_normal((_BUCKETS, 384), dtype=np.float32)

    def encode(self, texts):
        vectors = []
        for text in texts:
            rows = [zlib.crc32(word) % _BUCKETS for word in text.encode().split()]
            vectors.append(self.table[rows].sum(axis=0))
        return vectors


class Impostor(WordSums):
    """Fills a cache under a real encoder's name, so that the real one then starts from it.

    The rankings from that cache mean nothing, so give it a temporary folder.
    """

    def __init__(self, real):
        self.name = real.name
        self.reads = real.reads
