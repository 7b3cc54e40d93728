"""The `memstream` command with one fault built in, which FAULT names and FAULT_TEXT sets off."""

import asyncio
import os
from pathlib import Path

from pymongo.errors import AutoReconnect

from memstream.cognition.embedding.local import OnnxEmbedder
from memstream.ops.cli.main import main
from memstream.sinks.mongo.collection import guard
from memstream.sinks.mongo.events import Events
from memstream.streams.intake.stage import Intake

FAULT, TEXT = os.environ["FAULT"], os.environ["FAULT_TEXT"]


def embedder_fails_twice():
    real, failures = OnnxEmbedder.embed, [RuntimeError("the model fell over")] * 2

    def embed(self, texts):
        if any(TEXT in text for text in texts) and failures:
            raise failures.pop()
        return real(self, texts)

    OnnxEmbedder.embed = embed


def store_fails():
    real = Events.insert

    async def insert(self, events):
        for event in events:
            if event.content == TEXT:
                with guard():
                    raise AutoReconnect("the store went away")
            await real(self, [event])

    Events.insert = insert


def intake_stalls():
    real = Intake.process

    async def process(self, records):
        if any(TEXT.encode() in record.value for record in records):
            Path(os.environ["FAULT_SIGNAL"]).touch()
            await asyncio.Event().wait()
        return await real(self, records)

    Intake.process = process


def has_a_bug():
    real = Intake.process

    async def process(self, records):
        for record in records:
            if TEXT.encode() in record.value:
                raise KeyError(record.value)
        return await real(self, records)

    Intake.process = process


globals()[FAULT]()
main()
