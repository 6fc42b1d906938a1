import time

import pytest
from ports import find_free_port

from core.errors import InputError
from core.server.launch import is_same_origin, reject_proxy_headers
from core.server.oidc import REQUIRED_SETTINGS, load_oidc_config, revoke_session
from core.workspace.database.connection import Workspace
from core.workspace.permissions import Permission, PermissionDeniedError

SETTINGS = dict(
    zip(
        REQUIRED_SETTINGS,
        ("https://s.example.edu/", "https://id.example.edu", "id", "secret", "A@example.edu"),
        strict=True,
    )
)


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "192.0.2.1"])
def test_serve_without_oidc_rejects_non_loopback_host(cli, host):
    result = cli("serve", "--host", host)
    assert result.exit_code == 2 and "no sign-in" in result.stderr and "OIDC" in result.stderr


def test_reject_proxy_headers_raises_for_forwarded_request():
    reject_proxy_headers(["Host", "Cookie"])
    with pytest.raises(InputError, match="proxy"):
        reject_proxy_headers(["Host", "X-Forwarded-For"])


def test_is_same_origin_accepts_request_host_or_public_url():
    oidc_config, host = load_oidc_config(SETTINGS), "127.0.0.1:8501"
    assert is_same_origin(None, host, None) and is_same_origin(f"http://{host}", host, None)
    assert is_same_origin("https://s.example.edu", host, oidc_config)
    for origin in ("http://127.0.0.1:8888", "null", "https://s.example.edu:8443", "http://s.example.edu"):
        assert not is_same_origin(origin, host, None) and not is_same_origin(origin, host, oidc_config)


def test_load_oidc_config_rejects_partial_or_insecure_settings():
    assert load_oidc_config({}) is None
    for name in REQUIRED_SETTINGS:
        with pytest.raises(InputError, match=name):
            load_oidc_config(SETTINGS | {name: " "})
    for address in ("http://s.example.edu", "s.example.edu", "https://[", "https://example.edu/staycourse"):
        with pytest.raises(InputError, match="STAYCOURSE_URL"):
            load_oidc_config(SETTINGS | {"STAYCOURSE_URL": address})


def test_load_oidc_config_normalizes_url_to_origin():
    def normalize_url(url):
        return load_oidc_config(SETTINGS | {"STAYCOURSE_URL": url}).url

    assert normalize_url("HTTPS://S.example.edu:443/") == "https://s.example.edu"
    assert normalize_url("http://[::1]:8501") == "http://[::1]:8501"
    for url in ("https://s.example.edu?a", "https://a@s.example.edu", "https://s.example.edu:x", "https://é.example"):
        with pytest.raises(InputError, match="STAYCOURSE_URL"):
            normalize_url(url)


def test_cookie_secret_is_stable_until_provider_changes(home):
    def get_cookie_secret(**changes):
        return load_oidc_config(SETTINGS | changes).build_streamlit_auth(home)["cookie_secret"]

    assert (
        get_cookie_secret()
        == get_cookie_secret()
        != get_cookie_secret(STAYCOURSE_OIDC_ISSUER="https://other.example.edu")
    )
    assert (home / "cookie-secret").stat().st_mode & 0o077 == 0


def test_authenticate_claims_requires_unexpired_verified_session(session):
    claims = {"is_logged_in": True, "iat": time.time(), "sub": "1", "email": "a@example.edu"}

    def authenticate_with(**changes):
        return load_oidc_config(SETTINGS).authenticate_claims(session.workspace, claims | changes)

    assert authenticate_with().has_permission(Permission.ADMINISTER)
    assert (
        authenticate_with(is_logged_in=False)
        is authenticate_with(iat=None)
        is authenticate_with(iat=time.time() - 13 * 3600)
        is None
    )
    for changes in ({"email_verified": False}, {"email": None}, {"sub": "2"}, {"sub": "2", "email": "b@example.edu"}):
        with pytest.raises(PermissionDeniedError):
            authenticate_with(**changes)


def test_revoke_session_leaves_other_sessions_valid(session):
    claims = {"is_logged_in": True, "iat": time.time(), "sub": "1", "email": "a@example.edu", "nonce": "first"}
    oidc_config = load_oidc_config(SETTINGS)
    revoke_session(session.workspace, claims)
    assert oidc_config.authenticate_claims(session.workspace, claims) is None
    assert oidc_config.authenticate_claims(session.workspace, claims | {"nonce": "second"})


def test_invalid_database_url_error_omits_password(home):
    for url in ("mysql://u:hunter2@127.0.0.1/d", "hunter2", f"postgresql://u:hunter2@127.0.0.1:{find_free_port()}/d"):
        with pytest.raises(InputError, match="STAYCOURSE_DATABASE_URL") as error_info:
            Workspace(home, url)
        assert "hunter2" not in str(error_info.value)


@pytest.mark.parametrize("host", ["login.microsoftonline.com", "LOGIN.microsoftonline.us:443", "login.windows.net"])
@pytest.mark.parametrize("path", ["common", "Organizations/v2.0/", "consumers/v2.0/.well-known/openid-configuration"])
def test_multi_tenant_entra_issuers_are_rejected(host, path):
    with pytest.raises(InputError, match=r"Directory \(tenant\) ID"):
        load_oidc_config(SETTINGS | {"STAYCOURSE_OIDC_ISSUER": f"https://{host}/{path}"})
    for issuer in (f"https://{host}/example.edu/v2.0", f"https://id.example.edu/{path}"):
        assert load_oidc_config(SETTINGS | {"STAYCOURSE_OIDC_ISSUER": issuer})


@pytest.mark.parametrize(
    ("extra_claims", "expected"),
    [
        ({"preferred_username": "ana"}, "no 'email' claim.*STAYCOURSE_OIDC_CLAIM.*'preferred_username'"),
        ({"email": "a@example.edu", "email_verified": False}, "Keycloak.*Trust Email"),
    ],
)
def test_unusable_claims_name_the_setting_to_change(session, extra_claims, expected):
    claims = {"is_logged_in": True, "iat": time.time(), "sub": "1"} | extra_claims
    with pytest.raises(PermissionDeniedError, match=expected):
        load_oidc_config(SETTINGS).authenticate_claims(session.workspace, claims)
