"""Calling an OpenAI-compatible endpoint, and deciding when to stop trying."""

import asyncio
import logging
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, TypeVar

import openai

from ...schemas import metrics
from ...schemas.commands import Verdict
from ...schemas.errors import SetupError
from ...schemas.events import Event
from ...schemas.ids import digest
from ...schemas.memories import Memory
from ...schemas.settings import OPENAI_URL, Settings
from ..reading.reader import Reading
from .checking import apply_reply
from .dialect import Dialect
from .pacing import Pacer, retry_after
from .prompt import MAX_MEMORIES, SCHEMA, VERDICT_INSTRUCTIONS, VERDICT_SCHEMA, Task, conversation, instructions, pair
from .refusals import OUTAGES, cause_of
from .reply import BrokenReply, parse_reply, parse_verdict

log = logging.getLogger(__name__)

T = TypeVar("T")

_ATTEMPTS = 3  # for refusals and broken replies
_REFUSED_REQUEST = (400, 413, 422)  # only these can be about the segment, and their words tell whether they are


class _GaveUp(Exception):
    """Its text is the reason, which becomes a metric's label."""


class _Refused(Exception):
    pass


class LanguageModel:
    actor = "llm"

    def __init__(self, settings: Settings) -> None:
        if not (settings.llm_base_url or settings.llm_api_key):
            raise SetupError("LLM_MODEL_NAME is set: also set LLM_BASE_URL, or LLM_API_KEY for OpenAI itself")
        self._settings = settings
        url = settings.llm_base_url or OPENAI_URL
        # Always explicit, or the SDK would send OPENAI_API_KEY to whatever server this is.
        self._client = openai.AsyncOpenAI(
            base_url=url, api_key=settings.llm_api_key or "none", timeout=settings.llm_timeout_seconds, max_retries=0
        )
        self._instructions = instructions(settings.llm_memory_instructions)
        self._method = f"llm:{settings.llm_model}"
        self.reader_name = f"{self._method}:{digest(self._instructions)[:8]}"
        self._dialect = Dialect()
        self._pacer = Pacer(settings.llm_calls_per_minute, settings.llm_patience_seconds)
        self._slots = asyncio.Semaphore(settings.llm_concurrency)

    async def read(self, events: Sequence[Event], local: Reading, related: Sequence[Memory] = ()) -> Reading:
        """Return the model's reading. If the model fails, return `local` with the reason, and do not raise."""
        related = related[:MAX_MEMORIES]
        task = Task(self._instructions, SCHEMA, conversation(events, related))
        try:
            with metrics.LLM_PENDING.track_inprogress():
                reply = await self._ask(task, parse_reply)
        except _GaveUp as reason:
            metrics.LLM_FALLBACKS.labels(str(reason)).inc()
            return local._replace(fallback=str(reason))
        reading = await asyncio.to_thread(apply_reply, reply, local, events, related)
        return reading._replace(read_by=self.reader_name, method=self._method)

    async def compare(self, earlier: str, later: str) -> Verdict | None:
        with suppress(_GaveUp):
            return await self._ask(Task(VERDICT_INSTRUCTIONS, VERDICT_SCHEMA, pair(earlier, later)), parse_verdict)
        return None

    async def _ask(self, task: Task, parse: Callable[[str], T]) -> T:
        reason = ""
        async with self._slots:
            for _ in range(_ATTEMPTS):
                try:
                    answer = parse(await self._complete(task))
                except (_Refused, BrokenReply) as error:
                    reason = "refused" if isinstance(error, _Refused) else "broken_reply"
                    metrics.LLM_CALLS.labels(reason).inc()
                    log.warning("the LLM's answer is unusable: %s", error)
                else:
                    metrics.LLM_CALLS.labels("ok").inc()
                    return answer
        raise _GaveUp(reason)

    async def _complete(self, task: Task) -> str:
        """Waits out an outage, and returns the text of the first answer."""
        # Each call tries the forms for itself, so that calls side by side do not undo each other's changes.
        dialect, refused = self._dialect, set()
        while (wait := self._pacer.take_turn(started := time.monotonic())) is not None:
            if wait:
                await asyncio.sleep(wait)
                continue
            dialect = dialect if refused else self._dialect  # another call may have learnt it during the wait
            request = dialect.request(task, self._settings.llm_max_tokens)
            try:
                with metrics.LLM_SECONDS.time():
                    completion = await self._client.chat.completions.create(model=self._settings.llm_model, **request)
            except openai.APIStatusError as error:
                cause = cause_of(error.body, task.instructions + task.data)
                if amended := dialect.amended(cause, refused | {dialect}):
                    refused.add(dialect)
                    dialect = amended
                    metrics.LLM_CALLS.labels("refused").inc()
                    continue
                if error.status_code in _REFUSED_REQUEST and cause not in OUTAGES:
                    self._pacer.answered()
                    raise _Refused(f"status {error.status_code}, {error.code or 'with no code'}") from None
                hint = ", LLM_MAX_TOKENS is too high" if cause == "cap_size" else ""
                self._failed(started, f"status {error.status_code}{hint}", retry_after(error.response.headers))
                metrics.LLM_CALLS.labels("rate_limited" if error.status_code == 429 else "unavailable").inc()
            except (openai.APIError, ValueError) as error:  # no connection, a time-out, or a body that is not JSON
                self._failed(started, type(error).__name__, None)
                metrics.LLM_CALLS.labels("unavailable").inc()
            else:
                self._pacer.answered()
                if refused and dialect != self._dialect:  # only a form that has worked is kept
                    self._dialect = dialect
                    log.info("the LLM's server refused a form of request, and takes %s", dialect)
                return _text_of(completion)
        raise _GaveUp("outage")

    def _failed(self, started: float, what: str, asked_to_wait: float | None) -> None:
        self._pacer.failed(started, time.monotonic(), asked_to_wait)
        log.warning(
            "the LLM is unavailable (%s): if it lasts, check LLM_BASE_URL, LLM_MODEL_NAME and LLM_API_KEY", what
        )


def _text_of(completion: Any) -> str:
    """The SDK does not validate replies, so any part may be missing."""
    for kind in ("prompt", "completion"):
        if isinstance(count := getattr(getattr(completion, "usage", None), f"{kind}_tokens", None), int):
            metrics.LLM_TOKENS.labels(kind).inc(max(0, count))
    try:
        choice = completion.choices[0]
        if choice.finish_reason == "content_filter" or choice.message.refusal:
            raise _Refused("the model declined")
        text = choice.message.content
    except (AttributeError, LookupError, TypeError):
        raise BrokenReply("it has no message") from None
    if choice.finish_reason == "length":
        raise BrokenReply("it was cut off at LLM_MAX_TOKENS")
    return text if isinstance(text, str) else ""
