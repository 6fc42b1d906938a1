"""Server launch and OpenID Connect sign-in."""
