"""The client's one exception."""


class MemstreamError(Exception):
    """`code` is the API's, or `not_configured`, `unreachable` or `pending`. `status` and `body` are the HTTP answer.

    `retry_after` is the number of seconds that a 429 or a 503 asks the caller to wait. `write_id` is the `event_id`,
    `command_id` or `interaction_id` that a write carried: the same call with that id stores nothing twice.
    """

    def __init__(
        self,
        code: str,
        message: str,
        status: int | None = None,
        field: str | None = None,
        body: str = "",
        retry_after: int | None = None,
        write_id: str | None = None,
    ) -> None:
        super().__init__(code, message, status, field)
        self.code, self.message, self.status, self.field, self.body = code, message, status, field, body
        self.retry_after, self.write_id = retry_after, write_id

    def __str__(self) -> str:
        return f"{self.code}: {self.message}"


def invalid(field: str, why: str) -> MemstreamError:
    """For what the client refuses to send, in the form in which the API refuses a field."""
    return MemstreamError("invalid_field", f"{field}: {why}", field=field)
