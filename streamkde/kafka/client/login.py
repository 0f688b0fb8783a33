"""The ways to log in that need more than a password: OAuth, and Amazon MSK's IAM."""

import base64
import http.client
import importlib.util
import time
import urllib.parse
import urllib.request
from collections.abc import Mapping
from typing import Any

import msgspec
from kafka.errors import SaslAuthenticationFailedError
from kafka.net.sasl.oauth import AbstractTokenProvider

TIMEOUT_SECONDS = 5
DEFAULT_LIFETIME_SECONDS = 300


class OAuthSettings(msgspec.Struct, forbid_unknown_fields=True):
    token_url: str
    client_id: str
    client_secret: str
    scope: str | None = None
    extensions: dict[str, str] = {}


class Grant(msgspec.Struct):
    access_token: str
    expires_in: float | None = None


class OAuthTokens(AbstractTokenProvider):
    """Tokens by the client credentials grant (RFC 6749, 4.4), each kept for half of its life."""

    def __init__(self, settings: Mapping[str, Any]) -> None:
        try:
            self._settings = msgspec.convert(settings, OAuthSettings)
        except msgspec.ValidationError as error:
            raise ValueError(f"cannot use the [oauth] settings: {error}") from None
        self._token, self._renew_at = "", time.monotonic()

    def token(self) -> str:
        if time.monotonic() >= self._renew_at:
            try:
                grant = self._ask()
            except (OSError, ValueError, http.client.HTTPException) as error:
                raise SaslAuthenticationFailedError(
                    f"Authentication failed, since the OAuth token_url gave no token: {error}"
                ) from None
            lifetime = DEFAULT_LIFETIME_SECONDS if grant.expires_in is None else grant.expires_in
            self._token, self._renew_at = grant.access_token, time.monotonic() + lifetime / 2
        return self._token

    def extensions(self) -> dict[str, str]:
        return self._settings.extensions

    def _ask(self) -> Grant:
        settings = self._settings
        scope = {"scope": settings.scope} if settings.scope else {}
        form = urllib.parse.urlencode({"grant_type": "client_credentials", **scope})
        login = ":".join(map(urllib.parse.quote_plus, (settings.client_id, settings.client_secret)))
        request = urllib.request.Request(settings.token_url, form.encode())
        secret = base64.b64encode(login.encode()).decode()
        request.add_unredirected_header("Authorization", f"Basic {secret}")
        with urllib.request.urlopen(request, timeout=TIMEOUT_SECONDS) as response:
            # Not strict, since some services write the lifetime in quotes.
            return msgspec.json.decode(response.read(), type=Grant, strict=False)


def check_login(settings: Mapping[str, Any]) -> None:
    """Name what a login lacks. The client would report only a connection that failed."""
    mechanism = settings.get("sasl_mechanism")
    if mechanism and not settings.get("security_protocol", "").startswith("SASL"):
        raise ValueError(f'to log in by {mechanism}, set security_protocol = "SASL_SSL"')
    if mechanism == "OAUTHBEARER" and not settings.get("sasl_oauth_token_provider"):
        raise ValueError("OAUTHBEARER needs an [oauth] table: token_url, client_id, client_secret")
    if mechanism == "AWS_MSK_IAM":
        if importlib.util.find_spec("botocore") is None:
            raise ModuleNotFoundError('AWS_MSK_IAM needs the msk extra: pip install ".[msk]"')
        from botocore.session import Session

        session = Session()
        if not session.get_config_variable("region"):
            raise ValueError("AWS_MSK_IAM needs a region: set AWS_DEFAULT_REGION")
        if session.get_credentials() is None:
            raise ValueError("AWS_MSK_IAM found no AWS credentials")
