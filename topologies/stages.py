"""Builds the stages of a worker."""

from collections.abc import Callable, Collection
from functools import cache

from ..cognition.embedding.embedder import Embedder, model_name
from ..cognition.embedding.loading import load_embedder
from ..cognition.embedding.pooling import PooledSentences
from ..cognition.embedding.recent import RecentVectors
from ..cognition.reading.local import LocalReader
from ..cognition.reading.reader import SegmentReader
from ..cognition.revising.fitted import FittedJudge
from ..cognition.revising.judge import PairResolver
from ..schemas.settings import Settings
from ..schemas.topics import StageName
from ..sinks.stores import Stores
from ..sinks.vectors import Encoder
from ..streams.blobs.stage import BlobSink
from ..streams.chain_break.stage import ChainBreak
from ..streams.commands.stage import Commands
from ..streams.formation.stage import Formation
from ..streams.intake.stage import Intake
from ..streams.memories.stage import GraphSink
from ..streams.stage import Stage


def build_stages(names: Collection[StageName], stores: Stores, embedder: Embedder | None = None) -> list[Stage]:
    """This is where the stages are given their embedder, reader and judge. Only what `names` needs is loaded."""
    settings = stores.settings
    of_sentences = cache(lambda: RecentVectors(embedder or load_embedder(settings)))

    def encoder() -> Encoder:
        return Encoder(PooledSentences(of_sentences()))

    def reader() -> LocalReader:
        return LocalReader(settings, Encoder(of_sentences()).embed)

    builders: dict[StageName, Callable[[], Stage]] = {
        StageName.INTAKE: lambda: Intake(stores),
        StageName.COMMANDS: lambda: Commands(stores),
        StageName.CHAIN_BREAK: lambda: ChainBreak(stores, encoder()),
        StageName.FORMATION: lambda: Formation(stores, encoder(), *_reader_and_resolver(reader(), settings)),
        StageName.GRAPH: lambda: GraphSink(stores, encoder(), reader(), FittedJudge(model_name(settings))),
        StageName.BLOBS: lambda: BlobSink(stores, encoder()),
    }
    return [build() for name, build in builders.items() if name in names]


def _reader_and_resolver(local: LocalReader, settings: Settings) -> tuple[SegmentReader, PairResolver | None]:
    if not settings.llm_model:
        return local, None
    from ..cognition.llm.client import LanguageModel  # the SDK is slow to import
    from ..cognition.llm.reader import LlmReader

    model = LanguageModel(settings)
    return LlmReader(model, local, settings.llm_concurrency), model
