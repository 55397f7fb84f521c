import pytest
from tests.topics import ask, definitions

from toolsift._errors import CatalogError
from toolsift.integrations import wrap


def test_wrap_sends_nothing_under_a_misspelt_deny_rule(provider):
    client = wrap(provider.client(), deny=["get_invoce"])
    with pytest.raises(CatalogError, match="Did you mean 'get_invoice'"):
        client.chat.completions.create(model="m", messages=[ask("invoice")], tools=definitions())
    assert not provider.requests
