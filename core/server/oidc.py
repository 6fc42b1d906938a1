"""OpenID Connect sign-in: configuration, and the mapping from a provider's claims to an actor."""

import hashlib
import hmac
import ipaddress
import json
import os
import re
import secrets
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, TypeGuard
from urllib.parse import unquote, urlsplit

from ..errors import InputError, format_names
from ..workspace.database.connection import Workspace
from ..workspace.permissions import Actor, PermissionDeniedError
from ..workspace.repositories.sign_outs import is_signed_out, record_sign_out

REQUIRED_SETTINGS = (
    "STAYCOURSE_URL",
    "STAYCOURSE_OIDC_ISSUER",
    "STAYCOURSE_OIDC_CLIENT_ID",
    "STAYCOURSE_OIDC_CLIENT_SECRET",
    "STAYCOURSE_ADMINISTRATORS",
)
SESSION_HOURS = 12
CALLBACK_PATH = "/oauth2callback"
_DISCOVERY_PATH = "/.well-known/openid-configuration"
_CLAIM_SETTING = "STAYCOURSE_OIDC_CLAIM"
_ADDRESS_CLAIMS = ("email", "preferred_username", "upn")
_SECRET_FILE = "cookie-secret"
_ENTRA_HOST = re.compile(
    r"(login\.(microsoftonline\.(com|us)|microsoft\.com|windows\.net|partner\.microsoftonline\.cn|chinacloudapi\.cn)"
    r"|sts\.windows\.net|[\w-]+\.ciamlogin\.com)\.?"
)
# The GUID is the tenant of all personal Microsoft accounts.
_ENTRA_SHARED_TENANTS = ("common", "organizations", "consumers", "9188040d-6c67-4c5b-b112-36a304b66dad")


@dataclass(frozen=True)
class OidcConfig:
    url: str
    issuer: str
    client_id: str
    client_secret: str = field(repr=False)
    administrators: tuple[str, ...]
    claim: str

    @property
    def host(self) -> str:
        return urlsplit(self.url).hostname or ""

    def build_streamlit_auth(self, home: Path) -> dict[str, str]:
        """Return Streamlit's `auth` settings. A cookie signed for one provider and client is invalid for another."""
        signing_key = hmac.digest(
            _get_or_create_secret(home), f"{self.issuer} {self.client_id} {self.client_secret}".encode(), "sha256"
        )
        return {
            "redirect_uri": self.url + CALLBACK_PATH,
            "cookie_secret": signing_key.hex(),
            "client_id": self.client_id,
            "client_secret": self.client_secret,
            "server_metadata_url": self.issuer + _DISCOVERY_PATH,
        }

    def authenticate_claims(self, workspace: Workspace, claims: Mapping[str, Any]) -> Actor | None:
        """Return the actor, or None if the user must sign in. Streamlit's cookie lasts 30 days, so its age is checked.

        Raises `PermissionDeniedError` for unusable claims, or for a user with no account.
        """
        if _get_expiry(claims) is None or is_signed_out(workspace, _get_session_digest(claims)):
            return None
        # Deferred: it imports pandas, which the command that only starts the server does not need.
        from ..workspace.repositories.sign_in import Identity, authenticate_user

        address, (subject, *other_subjects) = self._get_address(claims), self._get_subjects(claims)
        identity = Identity(address, str(claims.get("name") or ""), self.issuer, subject, other_subjects, claims["iat"])
        return authenticate_user(workspace, identity, self.administrators)

    def _get_address(self, claims: Mapping[str, Any]) -> str:
        address = claims.get(self.claim)
        if not _is_text(address):
            available_claims = [name for name in _ADDRESS_CLAIMS if _is_text(claims.get(name))]
            location = (
                "Entra: App registrations > Token configuration" if _is_entra(self.issuer) else "not only UserInfo"
            )
            raise PermissionDeniedError(
                f"The sign-in service's ID token has no '{self.claim}' claim. Ask your IT department to set it "
                f"for you and include it in the ID token ({location}), or to set {_CLAIM_SETTING} to another claim"
                + (f", such as {format_names(available_claims)}." if available_claims else ".")
                + " Then sign out and in again."
            )
        if self.claim == "email" and claims.get("email_verified") in (False, "false"):
            raise PermissionDeniedError(
                f"The sign-in service has not verified that {address} is yours (email_verified is false). Verify it "
                "there, or ask your IT department. For LDAP users in Keycloak, they turn on User federation > Trust "
                "Email, and set Email verified on users who are already imported. Then sign out and in again."
            )
        return address

    def _get_subjects(self, claims: Mapping[str, Any]) -> list[str]:
        """Most stable first. Entra's `sub` differs for each app registration; `tid` with `oid` does not."""
        if not claims.get("sub"):
            raise PermissionDeniedError("The sign-in service's ID token has no 'sub' claim. Tell your IT department.")
        subjects = [f"{claims.get('iss')} {claims['sub']}"]
        # Another provider may fill claims with these names from attributes that users can edit.
        if _is_entra(self.issuer) and _is_text(claims.get("tid")) and _is_text(claims.get("oid")):
            subjects.insert(0, f"entra:{claims['tid']} {claims['oid']}")
        return subjects


def revoke_session(workspace: Workspace, claims: Mapping[str, Any]) -> None:
    """Revoke this session in every tab and every copy of its cookie. Streamlit itself signs out one tab only."""
    if expires_at := _get_expiry(claims):
        record_sign_out(workspace, _get_session_digest(claims), expires_at)


def revoke_all_sessions(home: Path) -> None:
    """Invalidate every cookie from the server's next start, which generates a new secret."""
    (home / _SECRET_FILE).unlink(missing_ok=True)


def allows_usernames(settings: Mapping[str, str] = os.environ) -> bool:
    """Whether accounts are named by a claim that need not be an e-mail address."""
    return _get_claim_name(settings) != "email"


def _get_claim_name(settings: Mapping[str, str]) -> str:
    return settings.get(_CLAIM_SETTING, "").strip() or "email"


def _get_expiry(claims: Mapping[str, Any]) -> datetime | None:
    """In UTC. None if the claims are of no session, or of an expired one."""
    issued_at = claims.get("iat")
    if claims.get("is_logged_in") is not True or not isinstance(issued_at, int | float):
        return None
    expires_at = issued_at + SESSION_HOURS * 3600
    return datetime.fromtimestamp(expires_at, UTC).replace(tzinfo=None) if time.time() <= expires_at else None


def _get_session_digest(claims: Mapping[str, Any]) -> str:
    session = json.dumps([claims.get(name) for name in ("iss", "sub", "iat", "nonce")])
    return hashlib.sha256(session.encode()).hexdigest()


def _is_text(value: object) -> TypeGuard[str]:
    return isinstance(value, str) and bool(value.strip())


def _is_entra(issuer: str) -> bool:
    return bool(_ENTRA_HOST.fullmatch(urlsplit(issuer).hostname or ""))


def _reject_multi_tenant(issuer: str) -> None:
    tenant = unquote(urlsplit(issuer).path).strip("/").partition("/")[0].lower()
    if _is_entra(issuer) and tenant in _ENTRA_SHARED_TENANTS:
        raise InputError(
            f"STAYCOURSE_OIDC_ISSUER names Entra's '{tenant}' endpoint, where anyone outside your organisation could "
            f"sign in with a colleague's address. Replace '{tenant}' with your Directory (tenant) ID."
        )


def load_oidc_config(settings: Mapping[str, str] = os.environ) -> OidcConfig | None:
    """Return None if no OIDC setting is present. Raises `InputError` for a partial or invalid configuration."""
    values = {name: settings.get(name, "").strip() for name in REQUIRED_SETTINGS}
    if not any(values.values()):
        return None
    if missing := [name for name, value in values.items() if not value]:
        raise InputError(f"Sign-in is only partly set up. Set {', '.join(missing)} too; see docs/server.md.")
    url, issuer = (_parse_secure_url(name, values[name]) for name in REQUIRED_SETTINGS[:2])
    _reject_multi_tenant(issuer)
    return OidcConfig(
        _normalize_origin(url),
        issuer.removesuffix(_DISCOVERY_PATH),
        values["STAYCOURSE_OIDC_CLIENT_ID"],
        values["STAYCOURSE_OIDC_CLIENT_SECRET"],
        tuple(values["STAYCOURSE_ADMINISTRATORS"].replace(",", " ").replace(";", " ").split()),
        _get_claim_name(settings),
    )


def is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return False


def _parse_secure_url(setting_name: str, url: str) -> str:
    try:
        parts = urlsplit(url)
        is_safe = parts.hostname and (
            parts.scheme == "https" or (parts.scheme == "http" and is_loopback(parts.hostname))
        )
    except ValueError:
        is_safe = False
    if not is_safe:
        raise InputError(
            f"{setting_name} must start with https://, or sign-ins and students' data would be sent unencrypted."
        )
    return url.rstrip("/")


def _normalize_origin(url: str) -> str:
    """Return the origin as a browser serializes it. Streamlit ignores the cookie unless they match exactly."""
    parts = urlsplit(url)
    invalid_url_error = InputError(
        "STAYCOURSE_URL must have only a scheme, a host and a port, such as https://staycourse.example.edu."
    )
    if parts.path or parts.query or parts.fragment or "@" in parts.netloc:
        raise invalid_url_error
    try:
        host, port = parts.hostname or "", parts.port
    except ValueError:
        raise invalid_url_error from None
    if not host.isascii():
        raise InputError("Write the host in STAYCOURSE_URL in its ASCII form, with xn--, as its certificate has it.")
    is_default_port = port in (None, 443 if parts.scheme == "https" else 80)
    return f"{parts.scheme}://{f'[{host}]' if ':' in host else host}{'' if is_default_port else f':{port}'}"


def _get_or_create_secret(home: Path) -> bytes:
    """The secret is persisted, so that sessions survive a restart."""
    path = home / _SECRET_FILE
    try:
        if not path.exists() or len(path.read_bytes()) < 32:
            home.mkdir(mode=0o700, parents=True, exist_ok=True)
            path.touch(mode=0o600)
            path.write_text(secrets.token_hex(32))
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}.") from error
