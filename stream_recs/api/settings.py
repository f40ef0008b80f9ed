"""Settings. A flag or keyword beats the environment, which beats `stream-recs.toml`."""

import os
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

from stream_recs.api import queries
from stream_recs.api.catalogue_mapping import CatalogueOptions
from stream_recs.api.errors import InputError, SettingsError
from stream_recs.api.events import PLACEHOLDER_USERS
from stream_recs.api.mapping import MappingOptions, read_options
from stream_recs.api.options import explained, options_of, read_query
from stream_recs.api.rule import Rule

FILE = Path("stream-recs.toml")
_PREFIX = "STREAM_RECS_"
_TOKEN_URL = r"https://|http://(localhost|127\.0\.0\.1|\[::1\])(:\d+)?(/|$)"
_QUERY_TABLES: dict[type[queries.Query], str] = {
    queries.RecommendQuery: "recommend",
    queries.SimilarQuery: "similar",
    queries.PredictQuery: "predict",
    queries.NeighboursQuery: "neighbours",
}
Port = Annotated[int, Meta(ge=0, le=65535)]
Shards = Annotated[int, Meta(ge=1, le=128)]
Sasl = Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER"]
Table = dict[str, Any]


def _is(meaning: str, **bounds: Any) -> Meta:
    return Meta(description=meaning, **bounds)


class Settings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Every setting. Each but the tables also has an environment variable: STREAM_RECS_ and its name."""

    redis: Annotated[
        str | None,
        _is("The URL of Redis or Valkey: `redis://`, `rediss://` or `redis+sentinel://`. Without one, it is embedded."),
    ] = None
    data: Annotated[str, _is("The embedded store's folder.")] = ".stream-recs"
    namespace: Annotated[str, _is("An independent model in the same store.")] = "default"
    shards: Annotated[Shards | None, _is("Of a new or restored namespace. By default, one on each master.")] = None
    host: Annotated[str, _is("The address to listen on. For `serve`, any but loopback needs `api_key`.")] = "127.0.0.1"
    port: Annotated[Port, _is("The port of `serve`.")] = 8000
    processes: Annotated[int, _is("How many share the port, each with a writer. 0 goes by the cores.", ge=0, le=64)] = 0
    api_key: Annotated[str | None, _is("Once it is set, requests need `Authorization: Bearer KEY`.")] = None
    events_key: Annotated[str | None, _is("A key that can only send events.")] = None
    browser_key: Annotated[str | None, _is("A key that can only ask for lists that name no user.")] = None
    token_secret: Annotated[
        str | None, _is("Signs [tokens](clients.md#tokens) for one user. Give it 32 random characters.")
    ] = None
    token_rate: Annotated[float, _is("The calls a second that one user's tokens may make to each process.", gt=0)] = 20
    token_purchases: Annotated[bool, _is("Let tokens send purchases and refunds, and so forge revenue.")] = False
    allowed_origins: Annotated[tuple[str, ...], _is("Other websites whose pages may call.")] = ()
    placeholder_users: Annotated[
        tuple[str, ...], _is("Ids that bugs send for an unknown user, which are refused. With commas between.")
    ] = PLACEHOLDER_USERS
    currency: Annotated[
        Annotated[str, Meta(pattern="^[A-Za-z]{3}$")] | None,
        _is("That of `revenue` in reports, such as EUR. By default, the only one seen."),
    ] = None
    kafka: Annotated[tuple[str, ...], _is("Bootstrap servers, with commas between.")] = ()
    topic: Annotated[str, _is("By default `events`, or `<namespace>.events` outside the default namespace.")] = ""
    partitions: Annotated[int, _is("For a topic that has to be created.", ge=1, le=10_000)] = 6
    kafka_tls: Annotated[bool, _is("Use TLS, trusting the system's authorities.")] = False
    kafka_ca_file: Annotated[str | None, _is("Use TLS, trusting this authority.")] = None
    kafka_cert_file: Annotated[str | None, _is("A client certificate.")] = None
    kafka_key_file: Annotated[str | None, _is("Its key.")] = None
    kafka_sasl: Annotated[Sasl | None, _is("`PLAIN`, `SCRAM-SHA-256`, `SCRAM-SHA-512` or `OAUTHBEARER`.")] = None
    kafka_username: Annotated[str | None, _is("For SASL. With `kafka_token_url`, the client's id.")] = None
    kafka_password: Annotated[str | None, _is("For SASL. With `kafka_token_url`, the client's secret.")] = None
    kafka_token_url: Annotated[str | None, _is("For `OAUTHBEARER`: the endpoint that grants tokens.")] = None
    kafka_token_scope: Annotated[str | None, _is("The scope to ask it for.")] = None
    kafka_token_file: Annotated[str | None, _is("Or a file with a token, which another program keeps fresh.")] = None
    kafka_sasl_extensions: Annotated[tuple[str, ...], _is("For `OAUTHBEARER`: `name=value`, with commas between.")] = ()
    kafka_session_seconds: Annotated[float, _is("How long a silent worker keeps its partitions.", ge=1, le=1800)] = 10
    health_port: Annotated[Port | None, _is("For a worker's health checks and metrics: `worker --port`.")] = None
    ratings: Annotated[Table, _is("Changes to the [rating rule](events.md#changing-the-rule).")] = {}
    mapping: Annotated[Table, _is("The [mapping](#mapping) of logs and topics.")] = {}
    catalogue: Annotated[Table, _is("How [catalogue files](#catalogue-files) are read.")] = {}
    recommend: Annotated[Table, _is("Defaults for the [options](#query-options) of that query.")] = {}
    similar: Annotated[Table, _is("The same.")] = {}
    predict: Annotated[Table, _is("The same.")] = {}
    neighbours: Annotated[Table, _is("The same.")] = {}

    def __post_init__(self) -> None:
        self._check_names()
        self._check_rule_and_mappings()
        self._check_query_defaults()

    def _check_names(self) -> None:
        # The namespace is part of keys, their hash tags and patterns, and topic names.
        if not re.fullmatch(r"[A-Za-z0-9_.-]{1,64}", self.namespace):
            raise ValueError("namespace: use 1 to 64 letters, digits, '_', '.' or '-'")
        if not re.fullmatch(r"[A-Za-z0-9_.-]{0,240}", self.topic):
            raise ValueError("topic: use up to 240 letters, digits, '_', '.' or '-'")
        if not all(re.fullmatch(r"(\[[\w:.]+\]|[\w.-]+)(:\d{1,5})?", server) for server in self.kafka):
            raise ValueError("kafka: expected host:port, or several of them with commas between")
        if self.kafka_token_url and not re.match(_TOKEN_URL, self.kafka_token_url):
            raise ValueError("kafka_token_url: expected https://, since the client's secret is sent to it")
        if not all(re.fullmatch(r"[A-Za-z]+=[!-~]+", pair) for pair in self.kafka_sasl_extensions):
            raise ValueError("kafka_sasl_extensions: expected name=value, or several of them with commas between")

    def _check_rule_and_mappings(self) -> None:
        try:
            Rule().changed(self.ratings)
        except msgspec.ValidationError as error:
            raise ValueError(f"ratings: {explained(error)}") from None
        for options, table in ((MappingOptions, "mapping"), (CatalogueOptions, "catalogue")):
            try:
                read_options(options, getattr(self, table))
            except InputError as error:
                raise ValueError(f"{table}: {error}") from None

    def _check_query_defaults(self) -> None:
        for kind, table in _QUERY_TABLES.items():
            defaults = getattr(self, table)
            subjects = {"user", "item", "cursor"} & set(options_of(kind))
            for name in sorted(subjects):
                if name in defaults:
                    raise ValueError(f"{table}: {name}: cannot have a default")
            try:
                read_query(kind, defaults | dict.fromkeys(subjects, "anyone"))
            except InputError as error:
                raise ValueError(f"{table}: {error}") from None

    def query(self, kind: type[queries.Q], given: Mapping[str, Any], is_public: bool = False) -> queries.Q:
        """Checks a query's options, and adds the defaults."""
        table = next((_QUERY_TABLES[base] for base in kind.__mro__ if base in _QUERY_TABLES), None)
        return read_query(kind, given, getattr(self, table) if table else {}, is_public)

    @property
    def events_topic(self) -> str:
        return self.topic or ("events" if self.namespace == "default" else f"{self.namespace}.events")

    @property
    def erasures_topic(self) -> str:
        return f"{self.events_topic}.erased"

    @property
    def consumer_group(self) -> str:
        return f"stream-recs.{self.namespace}"

    def __repr__(self) -> str:
        return f"Settings(namespace={self.namespace!r}, ...)"  # the others may hold secrets


def load_settings(config: str | Path | None = None, **given: Any) -> Settings:
    """Reads the file, then the environment, then `given`. A None, like an empty variable, is left out.

    `config` or STREAM_RECS_CONFIG names a file other than `stream-recs.toml`.
    """
    path = config or os.environ.get(_PREFIX + "CONFIG") or (FILE if FILE.exists() else None)
    values = _read_file(Path(path)) if path else {}
    for field in msgspec.structs.fields(Settings):
        text = os.environ.get(_PREFIX + field.name.upper(), "").strip()
        if text and field.type.__origin__ != Table:
            values[field.name] = text
    for name, value in given.items():
        if value is not None:
            values[name] = os.fspath(value) if isinstance(value, os.PathLike) else value
    # Naming a folder asks for the embedded store, whatever server a weaker source names.
    if given.get("data") and not given.get("redis"):
        values.pop("redis", None)
    return _converted(values, "")


def _read_file(path: Path) -> dict[str, Any]:
    try:
        values = tomllib.loads(path.read_text("utf-8-sig"))
    except OSError as error:
        raise SettingsError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise SettingsError(f"{path}: is not UTF-8 text") from None
    except tomllib.TOMLDecodeError as error:
        raise SettingsError(f"{path}: {error}") from None
    _converted(values, f"{path}: ")  # checked by itself, so that an error names the file
    return values


def _converted(values: dict[str, Any], source: str) -> Settings:
    """Checks the values, once lists given as text are split. An error's message starts with `source`."""
    for name in ("kafka", "kafka_sasl_extensions", "allowed_origins"):
        if isinstance(values.get(name), str):
            values[name] = values[name].replace(",", " ").split()
    placeholders = values.get("placeholder_users")
    if isinstance(placeholders, str):
        values["placeholder_users"] = [name.strip() for name in placeholders.split(",")]
    try:
        return msgspec.convert(values, Settings, strict=False)
    except msgspec.ValidationError as error:
        raise SettingsError(source + explained(error)) from None
