"""OAuth at a real broker with a stand-in for the token service, and the message of MSK IAM."""

import base64
import json
import os
import sys
import time

import pytest
from kafka.errors import SaslAuthenticationFailedError
from kafka.net.sasl import get_sasl_mechanism

from streamkde.kafka import Cluster, ServiceError, read_config
from streamkde.kafka.client.login import OAuthTokens
from tests.kafka.lab import http_server, make_rows

SECRET = "open sesame"


def unsigned_token():
    claims = {"sub": "learner", "iat": int(time.time()) - 5, "exp": int(time.time()) + 600}
    parts = (json.dumps(part).encode() for part in ({"alg": "none"}, claims))
    return "".join(base64.urlsafe_b64encode(part).decode().rstrip("=") + "." for part in parts)


@pytest.fixture
def oauth(lab, secure):
    """Gives the cluster for a secret, and lists the requests for tokens."""

    def answer(request):
        cluster.forms.append(request.rfile.read(int(request.headers["Content-Length"])))
        if base64.b64decode(request.headers["Authorization"].split()[1]) != b"app:open+sesame":
            return 401, b'{"error": "invalid_client"}'
        return 200, json.dumps({"access_token": unsigned_token(), "expires_in": 600}).encode()

    def cluster(secret):
        config = lab.folder / "client.toml"
        config.write_text(f"""
            security_protocol = "SASL_SSL"
            ssl_cafile = "{secure.certificate}"
            bootstrap_timeout_ms = 3000
            [oauth]
            token_url = "{url}/token"
            client_id = "app"
            client_secret = "{secret}"
            scope = "kafka"
        """)
        return Cluster(secure.address, read_config(config))

    cluster.forms = []
    with http_server(answer) as url:
        yield cluster


def test_oauth_from_a_config_file(lab, oauth):
    lab.create(lab.events)
    lab.send(make_rows(20))
    lab.cluster = oauth(SECRET)
    assert lab.learn().model.rows == 20
    assert oauth.forms == [b"grant_type=client_credentials&scope=kafka"]


def test_a_refused_secret_is_named_as_the_cause(lab, oauth):
    lab.cluster = oauth("hunter2")
    with pytest.raises(ServiceError, match=r"token_url gave no token.*401") as refusal:
        lab.learn()
    assert "hunter2" not in str(refusal.value)


def token_from(body):
    with http_server(lambda _: (200, body)) as url:
        return OAuthTokens({"token_url": url, "client_id": "app", "client_secret": SECRET}).token()


@pytest.mark.parametrize("lifetime", ["600", None])
def test_a_lifetime_in_quotes_or_null(lifetime):
    assert token_from(json.dumps({"access_token": "t", "expires_in": lifetime}).encode()) == "t"


@pytest.mark.parametrize("body", [b"<html>", b"[]", b'{"access_token": null}'])
def test_an_answer_without_a_token_is_a_failed_login(body):
    with pytest.raises(SaslAuthenticationFailedError, match="token_url gave no token"):
        token_from(body)


@pytest.fixture
def aws(monkeypatch, tmp_path):
    """An environment in which botocore finds nothing, and asks nobody."""
    for name in [name for name in os.environ if name.startswith(("AWS_", "BOTO_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "BOTO_CONFIG"):
        monkeypatch.setenv(name, str(tmp_path / "none"))
    return {"security_protocol": "SASL_SSL", "sasl_mechanism": "AWS_MSK_IAM"}


def test_msk_iam_names_what_it_lacks_and_then_signs_a_login(aws, monkeypatch):
    with monkeypatch.context() as without_botocore:
        without_botocore.setitem(sys.modules, "botocore", None)
        with pytest.raises(ModuleNotFoundError, match=r"\[msk\]"):
            Cluster(config=aws)
    with pytest.raises(ValueError, match="AWS_DEFAULT_REGION"):
        Cluster(config=aws)
    monkeypatch.setenv("AWS_DEFAULT_REGION", "eu-west-1")
    with pytest.raises(ValueError, match="no AWS credentials"):
        Cluster(config=aws)
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "made-up-id")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "made-up-secret")
    mechanism = get_sasl_mechanism("AWS_MSK_IAM")(host="broker", **Cluster(config=aws).settings)
    signed = json.loads(mechanism.auth_bytes())
    assert signed["x-amz-credential"].startswith("made-up-id/")
    assert signed["x-amz-credential"].endswith("/eu-west-1/kafka-cluster/aws4_request")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"sasl_mechanism": "OAUTHBEARER", "security_protocol": "SASL_SSL"}, r"\[oauth\] table"),
        ({"oauth": {"client_secret": "hunter2"}}, "token_url"),
        ({"sasl_mechanism": "PLAIN"}, "security_protocol"),
    ],
)
def test_a_login_that_is_half_set(settings, message):
    with pytest.raises(ValueError, match=message) as refusal:
        Cluster(config=settings)
    assert "hunter2" not in str(refusal.value)
