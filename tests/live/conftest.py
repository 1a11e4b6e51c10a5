"""Tests against real servers, which `make test-live` runs. They touch only records that they have made."""

from secrets import token_hex

import pytest


@pytest.fixture
def tag():
    """Part of the name of each record that a test makes, and of no other."""
    return f"WT{token_hex(3).upper()}"
