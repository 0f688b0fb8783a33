import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest
from kafka.cluster import ClusterMetadata

from tests.kafka.lab import Lab
from tools.broker import HOST, Broker, free_port, missing_tools
from tools.registry import schema_registry


@dataclass
class SecureListener:
    """A listener that asks for TLS and a password, with a certificate made for this run."""

    address: str
    folder: Path
    user = "alice"
    password = "correct-horse-battery"

    @property
    def certificate(self):
        return self.folder / "broker.pem"

    def settings(self):
        store = self.folder / "broker.p12"
        keytool = ["keytool", "-keystore", store, "-storepass", "throwaway", "-alias", "broker"]
        subject = ["-dname", "CN=broker", "-ext", f"SAN=ip:{HOST}"]
        for action in (
            ["-genkeypair", "-keyalg", "EC", *subject],
            ["-exportcert", "-rfc", "-file", self.certificate],
        ):
            subprocess.run([*keytool, *action], check=True, capture_output=True)
        login = "org.apache.kafka.common.security.plain.PlainLoginModule required"
        return {
            "ssl.keystore.type": "PKCS12",
            "ssl.keystore.location": store,
            "ssl.keystore.password": "throwaway",
            "sasl.enabled.mechanisms": "PLAIN,OAUTHBEARER",
            # Without a handler of its own, the broker takes any unsigned token that is in date.
            "listener.name.sasl_ssl.oauthbearer.sasl.jaas.config": (
                "org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required "
                'unsecuredLoginStringClaim_sub="broker";'
            ),
            "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
            "allow.everyone.if.no.acl.found": "true",
            "super.users": "User:ANONYMOUS",
            "listener.name.sasl_ssl.plain.sasl.jaas.config": (
                f'{login} user_{self.user}="{self.password}";'
            ),
        }


@pytest.fixture(scope="session")
def secure(tmp_path_factory):
    return SecureListener(f"{HOST}:{free_port()}", tmp_path_factory.mktemp("tls"))


@pytest.fixture(scope="session")
def java_and_maven():
    if missing := missing_tools():
        give_up = pytest.fail if os.environ.get("CI") else pytest.skip
        give_up(f"the Kafka tests run a real broker, which needs {' and '.join(missing)}")


@pytest.fixture(scope="session")
def broker(java_and_maven, secure):
    settings = {
        **secure.settings(),
        "log.cleaner.backoff.ms": 500,
        "broker.session.timeout.ms": 4000,  # a killed broker cannot come back any sooner
        "group.min.session.timeout.ms": 1000,
    }
    with (
        Broker(settings=settings, listener=f"SASL_SSL://{secure.address}") as running,
        pytest.MonkeyPatch.context() as patch,
    ):
        # Each of the lab's own clients would wait 100 ms before it first looks up a topic.
        patch.setitem(ClusterMetadata.DEFAULT_CONFIG, "retry_backoff_ms", 5)
        yield running


@pytest.fixture(scope="session")
def registry(java_and_maven):
    with schema_registry() as url:
        yield url


@pytest.fixture
def login(secure, broker):
    return {
        "security_protocol": "SASL_SSL",
        "ssl_cafile": str(secure.certificate),
        "sasl_mechanism": "PLAIN",
        "sasl_plain_username": secure.user,
        "sasl_plain_password": secure.password,
    }


@pytest.fixture
def lab(broker, tmp_path, monkeypatch):
    for pause in ("service.CHECK_SECONDS", "service.RETRY_SECONDS", "server.REFRESH_SECONDS"):
        monkeypatch.setattr(f"streamkde.kafka.services.{pause}", 0.3)
    with Lab(broker.address, tmp_path) as opened:
        yield opened
