"""Runs oidc-provider-mock, restoring three `OAuth2Request` attributes that the installed Authlib moved to `payload`."""

from operator import attrgetter

from authlib.oauth2 import OAuth2Request
from oidc_provider_mock.__main__ import run

for name in ("redirect_uri", "scope", "data"):
    if not hasattr(OAuth2Request, name):
        setattr(OAuth2Request, name, property(attrgetter(f"payload.{name}")))
run()
