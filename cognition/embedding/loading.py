"""Opens the embedder that the settings name."""

from ...schemas.errors import SetupError, one_line
from ...schemas.settings import Settings
from .embedder import Embedder, model_name
from .local import OnnxEmbedder, SentenceTransformerEmbedder
from .pooling import for_stored_texts


def load_embedder(settings: Settings) -> Embedder:
    """Downloads the model on first use."""
    name = model_name(settings)
    if settings.embedder == "openai" and not (settings.embedding_base_url or settings.embedding_api_key):
        raise SetupError(
            "MEMSTREAM_EMBEDDER is openai: also set EMBEDDING_BASE_URL, or EMBEDDING_API_KEY for OpenAI itself"
        )
    try:
        embedder = _open(name, settings)
        size = embedder.embed(["size"]).shape[1]
    except ImportError as error:
        raise SetupError(f"{one_line(error)}: install memstream's `sentence-transformers` extra") from error
    except Exception as error:  # the hub, the tokenizer, the runtime and the endpoint each have errors of their own
        fix = "the network, or set EMBEDDING_MODEL_NAME to a folder"
        if settings.embedder == "openai":
            fix = "EMBEDDING_BASE_URL and EMBEDDING_API_KEY"
        raise SetupError(f"cannot load the embedding model {name} ({one_line(error)}): check {fix}") from error
    if size != settings.embedding_dimensions:
        raise SetupError(f"{name} gives vectors of {size} dimensions: set EMBEDDING_DIMENSIONS={size}")
    return embedder


def load_storing_embedder(settings: Settings) -> Embedder:
    """This gives the vectors that the stages would store, where `load_embedder` is for queries."""
    return for_stored_texts(load_embedder(settings))


def _open(name: str, settings: Settings) -> Embedder:
    if settings.embedder == "openai":
        from .remote import RemoteEmbedder

        return RemoteEmbedder(name, settings)
    if settings.embedder == "onnx":
        return OnnxEmbedder(name, settings.embedder_threads)
    return SentenceTransformerEmbedder(name)
