"""Settings. A field's variable is its alias, or else `MEMSTREAM_` and its name. docs/settings.md explains each."""

import re
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from string import Formatter
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from platformdirs import user_data_path
from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    FilePath,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    ValidationError,
)
from pydantic_settings import BaseSettings, SettingsConfigDict

from .errors import SetupError
from .ids import DEFAULT
from .limits import MAX_RECORD_BYTES, RECORD_OVERHEAD_BYTES, SMALLEST_MESSAGE_LIMIT
from .mappings import TopicMapping, read_mappings
from .tenants import Tenants, read_tenants
from .topics import STAGE_INPUTS, AnyTopic, StageName, Topic

OPENAI_URL = "https://api.openai.com/v1"  # used by the LLM and the remote embedder when no base URL is set


def _matching(pattern: str, example: str) -> AfterValidator:
    def check(value: str) -> str:
        if value and not re.fullmatch(pattern, value):
            raise ValueError(f"it should look like {example}")
        return value

    return AfterValidator(check)


def _window_template(template: str) -> str:
    """Ids may hold any character but `:` once escaped, so only a colon keeps two of them apart."""
    names = [{name for _, name, _, _ in Formatter().parse(part) if name is not None} for part in template.split(":")]
    if any(len(part) > 1 for part in names) or set().union(*names) != {"tenant", "user", "agent"}:
        raise ValueError("it needs {tenant}, {user} and {agent}, with a colon between any two")
    return template


Share = Annotated[float, Field(ge=0, le=1)]
Port = Annotated[int, Field(ge=0, le=65535)]
KafkaName = Annotated[str, _matching(r"[A-Za-z0-9._-]{1,200}", "memory. (letters, digits, dots, _ and -)")]
HttpUrl = Annotated[str, _matching(r"https?://\S+", "http://host:port")]
OptionalFile = Annotated[
    FilePath | None, BeforeValidator(lambda value: value or None), AfterValidator(lambda path: path and path.resolve())
]
_UPPER_CASE = BeforeValidator(lambda value: str(value).strip().upper())
_LOWER_CASE = BeforeValidator(lambda value: str(value).strip().lower())
_EXTENSION = r"(?!auth=)[A-Za-z]+=[!-+\--~]+"  # as RFC 7628 allows, less the comma and white space
SaslExtensions = Annotated[
    str, _matching(rf"{_EXTENSION}(,{_EXTENSION})*", "logicalCluster=lkc-1,identityPoolId=pool-1")
]
HeaderValue = Annotated[str, _matching(r"[!-~]+", "one word of ASCII")]
_URL = r"https?://[^\s,\[\]]+|https?://\[[0-9A-Fa-f:]+\][^\s,\[\]]*"
_ORIGIN = r"https?://[^\s/,*]+"
Origins = Annotated[str, _matching(rf"\*|{_ORIGIN}(, ?{_ORIGIN})*", "https://app.example.com,http://localhost:3000")]


def invalid_settings(error: ValidationError) -> SetupError:
    """The value stays out of the message: it may hold a password."""
    problems = (f"{e['loc'][0]} is not valid: {e['msg'].removeprefix('Value error, ')}" for e in error.errors())
    return SetupError("; ".join(problems))


class ApiSettings(BaseSettings):
    """All that a caller of the API needs. Its `REDIS_URL` or `LLM_BASE_URL` may be its own, and is not read."""

    model_config = SettingsConfigDict(
        alias_generator=lambda name: f"MEMSTREAM_{name.upper()}",
        case_sensitive=True,
        extra="ignore",
        frozen=True,
        allow_inf_nan=False,
    )

    url: HttpUrl = ""
    api_key: str = Field("", repr=False)  # what the client and the commands send
    shared_api_key: str = Field("", alias="MEMORY_OS_API_KEY", repr=False)

    @classmethod
    def load(cls, overrides: Mapping[str, Any] | None = None) -> Self:
        """Read the environment, with `overrides` (by variable name) on top."""
        try:
            return cls(**{name: value for name, value in (overrides or {}).items() if name in cls.variables()})
        except ValidationError as error:
            raise invalid_settings(error) from None

    @classmethod
    def variables(cls) -> list[str]:
        return [str(field.alias) for field in cls.model_fields.values()]

    def api_options(self) -> dict[str, Any]:
        """Return the options for an httpx client of the API."""
        key = self.api_key or self.shared_api_key
        return {
            "base_url": self.url,
            "headers": {"Authorization": f"Bearer {key}"} if key else {},
            # A proxy from the environment cannot reach a stack on this machine.
            "trust_env": urlsplit(self.url).hostname not in ("127.0.0.1", "localhost", "::1"),
        }


class Settings(ApiSettings):
    # Addresses have no default: a command never talks to a server that nobody named.
    kafka_bootstrap_servers: Annotated[str, _matching(r"[^\s/,]+:\d+(, ?[^\s/,]+:\d+)*", "host:9092,host2:9092")] = (
        Field("", alias="KAFKA_BOOTSTRAP_SERVERS")
    )
    kafka_security_protocol: Annotated[Literal["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"], _UPPER_CASE] = (
        "PLAINTEXT"
    )
    kafka_sasl_mechanism: Annotated[Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER"], _UPPER_CASE] = (
        "PLAIN"
    )
    kafka_username: str = ""
    kafka_password: str = Field("", repr=False)
    kafka_ca_file: OptionalFile = None
    kafka_cert_file: OptionalFile = None
    kafka_key_file: OptionalFile = None
    kafka_key_password: str = Field("", repr=False)
    kafka_oauth_token_url: HttpUrl = ""
    kafka_oauth_scope: str = ""
    kafka_oauth_extensions: SaslExtensions = ""
    kafka_oauth_ca_file: OptionalFile = None
    kafka_compression: Annotated[Literal["none", "gzip", "snappy", "lz4", "zstd"], _LOWER_CASE] = "lz4"
    kafka_idle_fetch_seconds: float = Field(2, ge=0.01, le=5)
    kafka_max_message_bytes: int = Field(MAX_RECORD_BYTES + RECORD_OVERHEAD_BYTES, ge=SMALLEST_MESSAGE_LIMIT, lt=2**31)

    schema_registry_url: Annotated[str, _matching(rf"({_URL})(, ?({_URL}))*", "http://host:8081,http://host2:8081")] = (
        ""
    )
    schema_registry_username: str = ""
    schema_registry_password: str = Field("", repr=False)
    schema_registry_token: HeaderValue = Field("", repr=False)
    schema_registry_oauth_token_url: HttpUrl = ""
    schema_registry_oauth_scope: str = ""
    schema_registry_cluster: HeaderValue = ""
    schema_registry_identity_pool: HeaderValue = ""
    schema_registry_ca_file: OptionalFile = None
    schema_registry_cert_file: OptionalFile = None
    schema_registry_key_file: OptionalFile = None
    schema_registry_key_password: str = Field("", repr=False)

    redis_url: Annotated[str, _matching(r"(rediss?|unix)://\S+", "redis://host:6379/0")] = Field("", alias="REDIS_URL")
    redis_mirror: bool = True
    mongodb_uri: Annotated[str, _matching(r"mongodb(\+srv)?://\S+", "mongodb://host:27017")] = Field(
        "", alias="MEMORY_OS_MONGODB_URI"
    )
    mongodb_database: Annotated[str, _matching(r"[\w-]{1,63}", "memory_os")] = Field(
        "memory_os", alias="MEMORY_OS_MONGODB_DATABASE", min_length=1
    )
    milvus_uri: HttpUrl = Field("", alias="MILVUS_URI")
    milvus_token: str = Field("", alias="MILVUS_TOKEN", repr=False)
    milvus_ca_file: OptionalFile = None

    arangodb_url: HttpUrl = Field("", alias="ARANGODB_URL")
    arangodb_user: str = Field("root", alias="ARANGODB_USER")
    arangodb_password: str = Field("", alias="ARANGODB_PASSWORD", repr=False)
    arangodb_database: str = Field("athena_ltm", alias="ARANGODB_DATABASE")
    arangodb_ca_file: OptionalFile = None

    blob_dir: Path = user_data_path("memstream") / "blobs"
    blob_bucket: str = Field("", alias="BLOB_BUCKET")
    blob_endpoint: HttpUrl = Field("", alias="BLOB_ENDPOINT")
    blob_region: str = Field("us-east-1", alias="BLOB_REGION")
    blob_access_key: str = Field("", alias="BLOB_ACCESS_KEY", repr=False)
    blob_secret_key: str = Field("", alias="BLOB_SECRET_KEY", repr=False)
    blob_ca_file: OptionalFile = None
    set_aside_payloads: bool = False

    topic_prefix: KafkaName = "memory."
    group_prefix: KafkaName = "memstream."
    mappings_file: OptionalFile = None
    tenants_file: OptionalFile = None
    retention_interval_minutes: PositiveFloat = 360
    partitions: PositiveInt = 4
    replication: PositiveInt = 1
    retention_hours: PositiveFloat = 168
    processes: Annotated[int, Field(ge=0, le=256)] = 0  # 0 lets the worker choose
    batch_size: PositiveInt = 256
    failures_before_stop: NonNegativeInt = 10
    session_timeout_seconds: float = Field(15, ge=1, le=300)
    store_timeout_seconds: PositiveFloat = 30

    host: str = "127.0.0.1"
    api_port: Port = Field(8080, alias="MEMORY_OS_PORT")
    metrics_port: Port = 9464
    log_level: Annotated[Literal["INFO", "WARNING", "ERROR"], _UPPER_CASE] = "INFO"
    write_wait_seconds: PositiveFloat = 10
    request_timeout_seconds: PositiveFloat = 60
    search_cache_events: PositiveInt = 100_000
    search_cache_mb: PositiveInt = 105
    search_whole_events: PositiveInt = 5_000

    require_auth: bool = False
    require_api_key: bool = Field(False, alias="MEMORY_OS_REQUIRE_API_KEY")
    require_jwt: bool = Field(False, alias="MEMORY_OS_REQUIRE_JWT")
    require_mtls: bool = Field(False, alias="MEMORY_OS_REQUIRE_MTLS")  # mTLS is not supported, so this is refused
    jwt_secret: str = Field("", alias="MEMORY_OS_JWT_SECRET", repr=False)
    jwt_audience: str = ""
    jwt_issuer: str = ""
    jwks_url: HttpUrl = ""
    jwt_tenant_claim: str = Field("tenant_id", min_length=1)
    jwt_user_claim: str = Field("user_id", min_length=1)
    jwt_also_claim: str = Field("also", min_length=1)
    cors_origins: Origins = ""
    api_key_tenant: str = Field(DEFAULT, min_length=1)

    embedder: Literal["onnx", "sentence-transformers", "openai"] = "onnx"
    embedding_model: str = Field("", alias="EMBEDDING_MODEL_NAME")
    embedding_dimensions: PositiveInt = Field(384, alias="EMBEDDING_DIMENSIONS")
    embedder_threads: int = Field(0, ge=0)
    embedding_base_url: HttpUrl = Field("", alias="EMBEDDING_BASE_URL")
    embedding_api_key: str = Field("", alias="EMBEDDING_API_KEY", repr=False)
    selector_file: OptionalFile = None

    llm_model: str = Field("", alias="LLM_MODEL_NAME")  # unset means no LLM
    llm_base_url: HttpUrl = Field("", alias="LLM_BASE_URL")
    llm_api_key: str = Field("", alias="LLM_API_KEY", repr=False)
    llm_calls_per_minute: PositiveInt = Field(50, alias="LLM_RATE_LIMIT_PER_MINUTE")
    llm_concurrency: PositiveInt = Field(8, alias="LLM_CONCURRENCY")
    llm_max_tokens: PositiveInt = Field(4_096, alias="LLM_MAX_TOKENS")
    llm_timeout_seconds: PositiveFloat = Field(120, alias="LLM_TIMEOUT_SECONDS")
    llm_patience_seconds: NonNegativeFloat = Field(600, alias="LLM_OUTAGE_WAIT_SECONDS")
    llm_memory_instructions: str = Field("", alias="LLM_MEMORY_INSTRUCTIONS", max_length=4_000)

    window_key: Annotated[str, AfterValidator(_window_template)] = "stm:{tenant}:{user}:{agent}"
    window_size: PositiveInt = Field(10, alias="STM_CACHE_MAX_TURNS")
    window_ttl_hours: PositiveFloat = Field(2, alias="STM_CACHE_TTL")
    queue_cap: PositiveInt = 1_000
    work_queue_cap: PositiveInt = 100_000

    segment_max_events: int = Field(20, alias="STM_MAX_EVENTS_BEFORE_FLUSH", ge=2, le=500)
    segment_gap_minutes: PositiveFloat = 60
    segment_idle_seconds: PositiveFloat = 120
    chain_granularity: Share = 0.5

    quality_mode: Literal["permissive", "balanced", "strict"] = Field("balanced", alias="QUALITY_VALIDATION_MODE")
    merge_similarity: Share = 0.6
    merge_window_hours: NonNegativeFloat = 72

    heat_weight_intrinsic: Share = Field(0.7, alias="HEAT_WEIGHT_INTRINSIC")
    heat_weight_density: Share = Field(0.3, alias="HEAT_WEIGHT_DENSITY")
    heat_decay_tau_hours: PositiveFloat = Field(24, alias="HEAT_DECAY_TAU_HOURS")
    heat_recall_growth: float = Field(1.5, alias="HEAT_RECALL_GROWTH", ge=1)
    heat_cooldown_hours: NonNegativeFloat = Field(12, alias="HEAT_COOLDOWN_HOURS")

    promoter_threshold: Share = Field(0.3, alias="MEMORY_OS_PROMOTER_THRESHOLD")
    promoter_interval_minutes: PositiveFloat = Field(30, alias="MEMORY_OS_PROMOTER_INTERVAL_MIN")
    archiver_interval_minutes: PositiveFloat = Field(60, alias="MEMORY_OS_ARCHIVER_INTERVAL_MIN")
    archive_idle_days: NonNegativeFloat = Field(7, alias="MTM_ARCHIVE_SCAN_DAYS")
    freezing_point: Share = Field(0.1, alias="MTM_FREEZING_POINT")
    analytics_interval_minutes: PositiveFloat = 60

    short_term_ttl_seconds: PositiveFloat = 86_400
    sweep_interval_ms: PositiveInt = Field(600_000, alias="STM_SWEEP_INTERVAL_MS")
    promotion_reads: PositiveInt = Field(3, alias="STM_CONSOLIDATION_ACCESS_THRESHOLD")
    promotion_importance: Share = Field(0.4, alias="STM_CONSOLIDATION_IMPORTANCE_THRESHOLD")
    memory_quota: PositiveInt = 10_000
    memory_index_cache_mb: PositiveInt = 50
    contradiction_policy: Literal["supersede", "flag"] = Field("supersede", alias="MEMORY_CONTRADICTION_POLICY")
    importance_half_life_days: PositiveFloat = Field(14, alias="MEMORY_IMPORTANCE_HALF_LIFE_DAYS")
    decay_interval_ms: NonNegativeInt = Field(86_400_000, alias="MEMORY_DECAY_INTERVAL_MS")
    stale_importance: Share = Field(0.3, alias="MEMORY_DECAY_STALE_SCORE_THRESHOLD")
    prune_importance: Share = Field(0.15, alias="MEMORY_DECAY_PRUNE_SCORE_THRESHOLD")
    prune_age_days: NonNegativeFloat = Field(30, alias="MEMORY_DECAY_PRUNE_OLDER_THAN_DAYS")
    consolidation_interval_ms: NonNegativeInt = Field(0, alias="MEMORY_CONSOLIDATION_INTERVAL_MS")
    consolidation_similarity: Share = Field(0.85, alias="MEMORY_CONSOLIDATION_MERGE_THRESHOLD")

    def as_env(self) -> dict[str, str]:
        """Return the variables that were given, so that another process gets the same settings."""
        given = self.model_dump(by_alias=True, exclude_unset=True)
        return {name: "" if value is None else str(value) for name, value in given.items()}

    @property
    def secrets(self) -> list[str]:
        """The values that must never be logged."""
        hidden = [getattr(self, name) for name, field in type(self).model_fields.items() if not field.repr]
        in_urls = re.findall(r"://[^/:@\s]*:([^@\s]+)@", " ".join(self.as_env().values()))
        return [secret for secret in (*hidden, *in_urls) if secret]

    @property
    def rebalance_timeout_seconds(self) -> float:
        """A batch is abandoned within three seconds, so a worker that takes this long to rejoin is stuck."""
        return max(10, 2 * self.session_timeout_seconds)

    @property
    def max_record_bytes(self) -> int:
        """The largest record that `send` and the API publish."""
        return min(MAX_RECORD_BYTES, self.kafka_max_message_bytes - RECORD_OVERHEAD_BYTES)

    @property
    def kafka_uses_oauth(self) -> bool:
        """Refuses half a set-up, in which the client secret could go to the broker as a password."""
        if "SASL" not in self.kafka_security_protocol:
            return False
        if (self.kafka_sasl_mechanism == "OAUTHBEARER") != bool(self.kafka_oauth_token_url):
            raise SetupError(
                "MEMSTREAM_KAFKA_SASL_MECHANISM=OAUTHBEARER and MEMSTREAM_KAFKA_OAUTH_TOKEN_URL go together: "
                "set both or neither"
            )
        return bool(self.kafka_oauth_token_url)

    @property
    def authenticates(self) -> bool:
        return self.require_auth or self.require_api_key or self.require_jwt

    def required(self, field: str) -> str:
        if value := getattr(self, field):
            return value
        raise SetupError(
            f"{type(self).model_fields[field].alias} is not set: set it, pass --env-file, "
            "or start a local stack with `memstream up`"
        )

    @cached_property
    def mappings(self) -> dict[str, TopicMapping]:
        """The mappings of other people's topics, by topic name."""
        found = read_mappings(self.mappings_file) if self.mappings_file else {}
        if ours := found.keys() & map(self.topic, Topic):
            raise SetupError(f"{self.mappings_file} maps {min(ours)}, which is one of memstream's own topics")
        return found

    @cached_property
    def tenants(self) -> Tenants:
        return read_tenants(self.tenants_file) if self.tenants_file else Tenants()

    def topic(self, topic: AnyTopic) -> str:
        return f"{self.topic_prefix}{topic}" if isinstance(topic, Topic) else topic

    def inputs(self, *stages: StageName) -> list[AnyTopic]:
        mapped = self.mappings if StageName.INTAKE in stages else ()
        return [*(topic for stage in stages for topic in STAGE_INPUTS[stage]), *mapped]

    def librdkafka_options(self) -> dict[str, Any]:
        login: dict[str, object] = {"sasl.username": self.kafka_username, "sasl.password": self.kafka_password}
        if self.kafka_uses_oauth:
            login = {
                "sasl.oauthbearer.method": "oidc",
                "sasl.oauthbearer.token.endpoint.url": self.kafka_oauth_token_url,
                "sasl.oauthbearer.client.id": self.kafka_username,
                "sasl.oauthbearer.client.secret": self.kafka_password,
                "sasl.oauthbearer.scope": self.kafka_oauth_scope,
                "sasl.oauthbearer.extensions": self.kafka_oauth_extensions,
                "https.ca.location": self.kafka_oauth_ca_file,
            }
        options = login | {
            "bootstrap.servers": self.required("kafka_bootstrap_servers").replace(" ", ""),
            "security.protocol": self.kafka_security_protocol,
            "sasl.mechanism": "SASL" in self.kafka_security_protocol and self.kafka_sasl_mechanism,
            "ssl.ca.location": self.kafka_ca_file,
            "ssl.certificate.location": self.kafka_cert_file,
            "ssl.key.location": self.kafka_key_file,
            "ssl.key.password": self.kafka_key_password,
            "allow.auto.create.topics": "false",
            "log_level": "0",
        }
        return {name: str(value) for name, value in options.items() if value}

    def group(self, stage: StageName) -> str:
        return f"{self.group_prefix}{stage}"
