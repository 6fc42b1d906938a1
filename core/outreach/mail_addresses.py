"""Validation of the e-mail addresses that go into SMTP commands and headers."""

import re

_MAX_ADDRESS_LENGTH = 254
_ATOM = r"[\w!#$%&'*+/=^`{|}~-]+"
# Narrower than RFC 5322: no quoted local part, comment or "?", with which an address could be an encoded word.
_ADDRESS_PATTERN = re.compile(rf"{_ATOM}(\.{_ATOM})*@[\w-]+(\.[\w-]+)+")


def is_valid_address(address: str) -> bool:
    """Return whether `address` is exactly one e-mail address, without a display name."""
    return len(address) <= _MAX_ADDRESS_LENGTH and _ADDRESS_PATTERN.fullmatch(address) is not None
