"""Runs in mem0's environment, in a folder with job.json, and writes result.json. It imports nothing of memstream's."""
# pyright: reportMissingImports=false

import json
import time
from collections import defaultdict
from pathlib import Path
from typing import Any

from fastembed import SparseTextEmbedding
from mem0 import Memory
from spacy.lang.en.stop_words import STOP_WORDS


def open_memory(name: str, model: str) -> Any:
    """Use the same embedder as memstream. mem0 requires an LLM's settings, but never calls it here."""
    memory = Memory.from_config(
        {
            "llm": {"provider": "openai", "config": {"api_key": "unused", "openai_base_url": "http://127.0.0.1:9"}},
            "embedder": {"provider": "huggingface", "config": {"model": model}},
            "vector_store": {"provider": "qdrant", "config": {"path": name, "embedding_model_dims": 384}},
            "history_db_path": f"{name}.db",
        }
    )
    # Its keyword scoring needs only a list of stop words, and is silently skipped if that cannot be downloaded.
    (folder := Path("bm25")).mkdir(exist_ok=True)
    (folder / "english.txt").write_text("\n".join(STOP_WORDS))
    memory.vector_store._bm25_encoder = SparseTextEmbedding("Qdrant/bm25", specific_model_path=str(folder))
    return memory


def add(memory: Any, user_id: str, texts: list[str]) -> None:
    memory.add([{"role": "user", "content": text} for text in texts], user_id=user_id, infer=False)


def main() -> None:
    """mem0's search slows as other users are added, so it is timed with only one user stored."""
    job = json.loads(Path("job.json").read_text(encoding="utf-8"))
    memory, scope, searches = open_memory("searched", job["model"]), {"user_id": "reader"}, []
    add(memory, "reader", [item["text"] for item in job["searched"]])
    explained = memory.search(job["searched"][0]["text"], filters=scope, threshold=0, explain=True)["results"]
    if not any(result["score_details"]["bm25_score"] for result in explained):
        raise SystemExit("its keyword scoring is not at work, so the comparison would not be fair")
    for query in job["queries"]:
        started = time.perf_counter()
        memory.search(query, filters=scope, top_k=10, threshold=0)
        searches.append(time.perf_counter() - started)

    memory, by_user = open_memory("ingested", job["model"]), defaultdict(list)
    for item in job["turns"]:
        by_user[item["user_id"]].append(item["text"])
    started = time.perf_counter()
    for user_id, texts in by_user.items():
        add(memory, user_id, texts)
    Path("result.json").write_text(json.dumps({"ingest_seconds": time.perf_counter() - started, "searches": searches}))


if __name__ == "__main__":
    main()
