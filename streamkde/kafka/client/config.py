"""Settings of the Kafka clients: ours, the user's, and those that the promise rests on."""

import difflib
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer

from streamkde.kafka.client.login import OAuthTokens, check_login

# The user may change these.
DEFAULTS = {
    "bootstrap_servers": "localhost:9092",
    "client_id": "streamkde",
    "bootstrap_timeout_ms": 10_000,
    "request_timeout_ms": 15_000,
    "max_block_ms": 15_000,
    "reconnect_backoff_max_ms": 1_000,
    # A transaction that closely follows another has to wait this long, once or twice.
    "retry_backoff_ms": 20,
    # These two bound how long a killed process holds up readers, and keeps its partitions or lease.
    "transaction_timeout_ms": 10_000,
    "session_timeout_ms": 10_000,
    "heartbeat_interval_ms": 1_000,
    # The broker gathers a batch for up to 50 ms, so a slow stream needs few transactions.
    "fetch_min_bytes": 64 << 10,
    "fetch_max_wait_ms": 50,
    "max_poll_records": 10_000,
    # Few large requests cost far less than many small ones. A commit does not wait to linger.
    "batch_size": 256 << 10,
    "linger_ms": 20,
    "metrics_enabled": False,
}

# The user may not change these.
FIXED = {
    "acks": "all",
    "allow_auto_create_topics": False,
    "auto_offset_reset": "none",
    "enable_auto_commit": False,
    "enable_idempotence": True,
    "group_id": None,
    "isolation_level": "read_committed",
    "key_deserializer": None,
    "key_serializer": None,
    "transactional_id": None,
    "value_deserializer": None,
    "value_serializer": None,
}

KNOWN = {
    name: default
    for client in (KafkaAdminClient, KafkaConsumer, KafkaProducer)
    for name, default in client.DEFAULT_CONFIG.items()
}
# The client takes any other word for PLAINTEXT, without a warning.
PROTOCOLS = ("PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL")
FILES = ("ssl_cafile", "ssl_certfile", "ssl_keyfile", "ssl_crlfile")
SECRETS = ("sasl_mechanism", "sasl_plain_password", "ssl_password", "proxy_url", "socks5_proxy")


def read_config(path: Path) -> dict[str, Any]:
    """The settings in a TOML file."""
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except ValueError as error:
        example = 'security_protocol = "SASL_SSL"'
        raise ValueError(f"{path} is not TOML with lines like {example}: {error}") from None


def complete(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Check the user's settings, and add ours. No message quotes what may be a secret."""
    settings = dict(settings)
    if "oauth" in settings:
        settings["sasl_oauth_token_provider"] = OAuthTokens(settings.pop("oauth"))
        settings.setdefault("sasl_mechanism", "OAUTHBEARER")
    for name, value in settings.items():
        _check(name, value)
    check_login(settings)
    return {**DEFAULTS, **settings, **FIXED}


def _check(name: str, value: Any) -> None:
    if name not in KNOWN:
        similar = ", ".join(difflib.get_close_matches(name, KNOWN)) or "sasl_mechanism, ssl_cafile"
        raise ValueError(f"kafka-python has no setting {name!r}; it has names such as {similar}")
    if name in FIXED and value != FIXED[name]:
        raise ValueError(f"the setting {name} cannot be changed: exactly-once delivery rests on it")
    if name == "security_protocol" and value not in PROTOCOLS:
        raise ValueError(f"the setting {name} must be one of {', '.join(PROTOCOLS)}")
    if name in FILES and value is not None and not Path(value).is_file():
        raise ValueError(f"the setting {name} names no file: {value}")
    if isinstance(value, str) and name not in FIXED and isinstance(KNOWN[name], int | float):
        raise ValueError(f"write the value of the setting {name} without quotes")
