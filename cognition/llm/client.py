"""Calling an OpenAI-compatible endpoint, and deciding when to stop trying."""

import asyncio
import logging
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple, TypeVar
from urllib.parse import urlsplit

import openai

from ...schemas import metrics
from ...schemas.commands import Verdict
from ...schemas.errors import SetupError
from ...schemas.events import Event
from ...schemas.settings import OPENAI_URL, Settings
from ..reading.reader import Reading
from .pacing import Pacer, retry_after
from .prompt import INSTRUCTIONS, SCHEMA, VERDICT_INSTRUCTIONS, VERDICT_SCHEMA, conversation, pair
from .reply import BrokenReply, apply_reply, parse_reply, parse_verdict

log = logging.getLogger(__name__)

T = TypeVar("T")

_ATTEMPTS = 3  # for refusals and broken replies
_REFUSED_REQUEST = (400, 413, 422)  # any other status is about the server, or the key, and not about this segment
_ANY_JSON = {"type": "json_object"}


class _Task(NamedTuple):
    instructions: str
    schema: dict[str, Any]
    data: str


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
        # OpenAI's reasoning models refuse `max_tokens`, and Ollama accepts only that name.
        hosted_by_openai = (urlsplit(url).hostname or "").endswith((".openai.com", ".azure.com"))
        self._cap = {"max_completion_tokens" if hosted_by_openai else "max_tokens": settings.llm_max_tokens}
        self._takes_schemas = True
        self._pacer = Pacer(settings.llm_calls_per_minute, settings.llm_patience_seconds)
        self._slots = asyncio.Semaphore(settings.llm_concurrency)

    async def read(self, events: Sequence[Event], local: Reading) -> Reading:
        """Return the model's reading. If the model fails, return `local` with the reason, and do not raise."""
        try:
            with metrics.LLM_PENDING.track_inprogress():
                reply = await self._ask(_Task(INSTRUCTIONS, SCHEMA, conversation(events)), parse_reply)
        except _GaveUp as reason:
            metrics.LLM_FALLBACKS.labels(str(reason)).inc()
            return local._replace(fallback=str(reason))
        return await asyncio.to_thread(apply_reply, reply, local, events, f"llm:{self._settings.llm_model}")

    async def compare(self, earlier: str, later: str) -> Verdict | None:
        with suppress(_GaveUp):
            return await self._ask(_Task(VERDICT_INSTRUCTIONS, VERDICT_SCHEMA, pair(earlier, later)), parse_verdict)
        return None

    async def _ask(self, task: _Task, parse: Callable[[str], T]) -> T:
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

    async def _complete(self, task: _Task) -> str:
        """Waits out an outage, and returns the text of the first answer."""
        messages: Any = [{"role": "system", "content": task.instructions}, {"role": "user", "content": task.data}]
        strict = {"type": "json_schema", "json_schema": {"name": "notes", "strict": True, "schema": task.schema}}
        options: dict[str, Any] = {"model": self._settings.llm_model, "messages": messages, **self._cap}
        while (wait := self._pacer.take_turn(started := time.monotonic())) is not None:
            if wait:
                await asyncio.sleep(wait)
                continue
            shape: Any = strict if self._takes_schemas else _ANY_JSON
            try:
                with metrics.LLM_SECONDS.time():
                    completion = await self._client.chat.completions.create(**options, response_format=shape)
            except openai.APIStatusError as error:
                if error.status_code in _REFUSED_REQUEST:
                    self._pacer.answered()
                    if "json_schema" in error.message or "response_format" in error.message:
                        self._takes_schemas = False  # an older model or server; the instructions describe the shape too
                    raise _Refused(f"status {error.status_code}, {error.code or 'with no code'}") from None
                self._failed(started, f"status {error.status_code}", retry_after(error.response.headers))
                metrics.LLM_CALLS.labels("rate_limited" if error.status_code == 429 else "unavailable").inc()
            except (openai.APIError, ValueError) as error:  # no connection, a time-out, or a body that is not JSON
                self._failed(started, type(error).__name__, None)
                metrics.LLM_CALLS.labels("unavailable").inc()
            else:
                self._pacer.answered()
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
