import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.kafka.lab import Lab
from tools.broker import HOST, Broker, free_port, missing_tools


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
            "sasl.enabled.mechanisms": "PLAIN",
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
    settings = {**secure.settings(), "log.cleaner.backoff.ms": 500}
    with Broker(settings=settings, listener=f"SASL_SSL://{secure.address}") as running:
        yield running


@pytest.fixture
def lab(broker, tmp_path):
    with Lab(broker.address, tmp_path) as opened:
        yield opened
