"""Runs in Hindsight's environment, in a folder with job.json, and writes result.json. It talks to HINDSIGHT_URL."""

import json
import os
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import httpx

_RERANKED_SEARCHES = 20  # each takes seconds

Item = dict[str, Any]


def call(http: httpx.Client, method: str, path: str, body: Item) -> Item:
    response = http.request(method, path, json=body)
    if not response.is_success:
        raise SystemExit(f"{path} answered {response.status_code}: {response.text[:300]}")
    return response.json()


def retain(http: httpx.Client, bank: str, items: list[Item]) -> None:
    """It answers once the items are stored."""
    contents = [{"content": item["text"], "timestamp": item["timestamp"]} for item in items]
    call(http, "POST", f"/{bank}/memories", {"items": contents})


def time_recalls(http: httpx.Client, queries: list[str], now: str | None) -> list[float]:
    seconds, results = [], 0
    for query in queries:
        started = time.perf_counter()
        results += len(
            call(http, "POST", "/reader/memories/recall", {"query": query, "query_timestamp": now})["results"]
        )
        seconds.append(time.perf_counter() - started)
    if not results:
        raise SystemExit("it found nothing, so the comparison would not be fair")
    return seconds


def main() -> None:
    job = json.loads(Path("job.json").read_text(encoding="utf-8"))
    http = httpx.Client(base_url=f"{os.environ['HINDSIGHT_URL']}/v1/default/banks", timeout=3_600, trust_env=False)
    retain(http, "reader", job["searched"])
    now = max(filter(None, (item["timestamp"] for item in job["searched"])), default=None)
    reranked = time_recalls(http, job["queries"][: _RERANKED_SEARCHES + 1], now)
    call(http, "PATCH", "/reader/config", {"updates": {"enable_reranking": False}})
    searches = time_recalls(http, job["queries"], now)

    by_user = defaultdict(list)
    for item in job["turns"]:
        by_user[item["user_id"]].append(item)
    started = time.perf_counter()
    with ThreadPoolExecutor(2) as threads:
        list(
            threads.map(
                lambda number, items: retain(http, f"user-{number}", items), range(len(by_user)), by_user.values()
            )
        )
    result = {"ingest_seconds": time.perf_counter() - started, "searches": searches, "reranked_searches": reranked}
    Path("result.json").write_text(json.dumps(result))


if __name__ == "__main__":
    main()
