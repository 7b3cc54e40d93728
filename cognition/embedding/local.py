"""Embedding models that run in this process."""

import os
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Lock

import numpy as np

from ...schemas.machine import cores
from .embedder import Vector, unit

_MAX_TOKENS = 256  # what all-MiniLM-L6-v2 was trained on
_MAX_CHARS = 4_000  # more than those tokens can span, so the tokenizer never reads a whole long text
_TOKENS_PER_RUN = 256  # a larger run falls out of the processor's cache


def _lower_priority() -> None:
    """Bulk embedding should not starve the stages and the stores. Only Linux has a priority for each thread."""
    if sys.platform == "linux":
        os.nice(10)


class OnnxEmbedder:
    """A mean-pooled int8 model, laid out as `tokenizer.json` and `onnx/model_quantized.onnx`.

    Each thread does whole runs, which takes a fifth less CPU than several threads sharing one.
    """

    def __init__(self, model: str, threads: int = 0) -> None:
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # it reports to Microsoft unless told before the import
        os.environ.setdefault("TOKENIZERS_PARALLELISM", "false")
        import onnxruntime
        from tokenizers import Tokenizer

        self._tokenizer = Tokenizer.from_file(_model_file(model, "tokenizer.json"))
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(_MAX_TOKENS)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self._threads = threads or cores()
        self._session = onnxruntime.InferenceSession(
            _model_file(model, "onnx/model_quantized.onnx"), options, providers=["CPUExecutionProvider"]
        )
        self._inputs = [given.name for given in self._session.get_inputs()]

    def embed(self, texts: Sequence[str]) -> Vector:
        tokens = [encoding.ids for encoding in self._tokenizer.encode_batch_fast([text[:_MAX_CHARS] for text in texts])]
        # Texts of like length run together, so that little of a run is padding.
        order = sorted(range(len(texts)), key=lambda index: -len(tokens[index]))
        runs, start = [], 0
        while start < len(order):
            size = max(1, _TOKENS_PER_RUN // len(tokens[order[start]]))
            runs.append([tokens[index] for index in order[start : start + size]])
            start += size
        if len(runs) == 1:
            return unit(self._run(runs[0])[np.argsort(order)])
        # Each call has its own threads, so that one stage's few texts do not wait for another's hundreds.
        with ThreadPoolExecutor(self._threads, "embedder", _lower_priority) as threads:
            return unit(np.concatenate(list(threads.map(self._run, runs)))[np.argsort(order)])

    def _run(self, tokens: list[list[int]]) -> Vector:
        ids = np.zeros((len(tokens), len(tokens[0])), dtype=np.int64)
        mask = np.zeros_like(ids)
        for row, text in enumerate(tokens):
            ids[row, : len(text)] = text
            mask[row, : len(text)] = 1
        feed = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
        hidden = np.asarray(self._session.run(None, {name: feed[name] for name in self._inputs})[0])
        return np.einsum("btd,bt->bd", hidden, mask.astype(np.float32))


def _model_file(model: str, name: str) -> str:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    if Path(model).is_dir():
        return str(Path(model) / name)
    # A cached model is never refreshed: new weights under the old name would not match the stored vectors.
    cached = try_to_load_from_cache(model, name)
    return cached if isinstance(cached, str) else hf_hub_download(model, name)


class SentenceTransformerEmbedder:
    """Any hub model or folder, on a GPU if there is one."""

    def __init__(self, model: str) -> None:
        from sentence_transformers import SentenceTransformer  # pyright: ignore[reportMissingImports]

        self._model = SentenceTransformer(model)
        self._turn = Lock()  # its tokenizer cannot be shared

    def embed(self, texts: Sequence[str]) -> Vector:
        with self._turn:
            return unit(np.asarray(self._model.encode(list(texts), batch_size=64, show_progress_bar=False)))
