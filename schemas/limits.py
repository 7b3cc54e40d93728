"""Limits on input. docs/events.md lists them for producers."""

KIB = 1024
MIB = 1024 * KIB

MAX_RECORD_BYTES = 16 * MIB
RECORD_OVERHEAD_BYTES = 4 * KIB  # Kafka's limit on a message also counts its key, headers and framing
SMALLEST_MESSAGE_LIMIT = 1_000_000  # any dead letter fits, even if JSON spells each of its bytes with six
MAX_PAYLOAD_BYTES = 64 * MIB  # above the record limit, since `send` uploads large payloads itself
MAX_NESTING = 100
MAX_ID_CHARS = 256
MAX_MESSAGES_PER_RECORD = 10_000
MAX_EVENTS_PER_RECORD = 50_000  # a message can give several
MAX_COPIED_METADATA_BYTES = 64 * MIB  # over all of a record's events
MAX_PARTS = 1_000
MAX_METADATA_BYTES = 256 * KIB
MAX_TOOL_CALLS = 256
MAX_URL_CHARS = 8 * KIB
MAX_REQUEST_HEAD_BYTES = MIB  # an HTTP request's URL and headers. One character of a parameter can take twelve bytes

MAX_MEMORY_CHARS = 10 * KIB
MAX_MEMORY_METADATA_BYTES = 16 * KIB
MAX_TAGS, MAX_TAG_CHARS = 50, 100
SHORTEST_TTL_SECONDS, LONGEST_TTL_SECONDS = 60, 7 * 86_400
MAX_KEY_CHARS = KIB
MAX_VALUE_BYTES = 128 * KIB
LONGEST_KEYED_TTL_SECONDS = 3_650 * 86_400

# Longer text, or tool arguments, go whole to the blob store, and the event keeps this much.
INLINE_TEXT_CHARS = 64 * KIB
INLINE_PAYLOAD_BYTES = 512 * KIB
DEAD_LETTER_BYTES = 64 * KIB
