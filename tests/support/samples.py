"""Events and vectors for tests of the rules, with no model and no server."""

import json
import zlib
from datetime import UTC, datetime, timedelta

import numpy as np

from memstream.cognition.embedding.embedder import unit
from memstream.cognition.language.text import content_words
from memstream.schemas.base import Position
from memstream.schemas.events import Event
from memstream.schemas.settings import Settings

START = datetime(2026, 3, 2, 9, tzinfo=UTC)


def event(content, index=0, **fields):
    time = START + timedelta(seconds=30 * index)
    defaults = {"key": f"k{index}", "event_id": f"e{index}", "user_id": "ana", "timestamp": time, "ingested_at": time}
    source = Position(topic="test", partition=0, offset=index)
    return Event(**defaults | fields, content=content, fingerprint="", source=source)


def conversation(*turns, names=(None, None)):
    """The user and the agent, by turns."""
    return [event(text, i, role=("user", "agent")[i % 2], name=names[i % 2]) for i, text in enumerate(turns)]


def settings(**values):
    """Whatever the environment holds, these are the defaults with `values` on top."""
    return Settings.model_construct().model_copy(update=values)


def topic_vectors(topics, seed=0, shared=0.0):
    """Turns of one topic lie at a cosine near 0.6, and of two near 0. `shared` raises every cosine."""
    random = np.random.default_rng(seed)

    def direction():
        return unit(random.normal(size=384))

    centres, common = {topic: direction() for topic in dict.fromkeys(topics)}, direction()
    return unit(np.stack([unit(centres[topic] + 0.8 * direction()) + shared * common for topic in topics]))


class WordEmbedder:
    """Texts are close when they share words."""

    def embed(self, texts):
        vectors = np.zeros((len(texts), 384), dtype=np.float32)
        for row, text in enumerate(texts):
            for word in content_words(text):
                vectors[row, zlib.crc32(word.encode()) % 384] += 1
        return unit(vectors)


def write_lines(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")
    return path


HOSTILE_TEXTS = {
    name: (piece * (65_536 // len(piece) + 1))[:65_536]
    for name, piece in {
        "one word": "a",
        "spaces": " ",
        "dots": ". ",
        "initials": "A. ",
        "quotes": '" I ',
        "brackets": "[(",
        "fences": "`` ",
        "hyphens": "a-",
        "capitals": "Ab ",
        "lists": "Rust, and ",
        "clauses": "I really use a, ",
        "roles": "my sister Ana is my ",
        "chinese": "成都",
    }.items()
} | {
    "distinct sentences": " ".join(f"I keep {'my a, and ' * 30}Zed{n} for a client in it." for n in range(190)),
    "distinct words": " ".join(f"the w{n}ing." for n in range(5_000)),
}
