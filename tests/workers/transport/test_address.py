import ssl

import pytest

from kernels.errors import InputError
from workers.transport.address import Address


@pytest.mark.parametrize(
    ("url", "shown", "broker"),
    [
        ("redis://hub", "redis://hub:6379/0", "redis://hub:6379/0"),
        ("valkey://me:p%40ss@[::1]:7000/2", "redis://me@[::1]:7000/2", "redis://me:p%40ss@[::1]:7000/2"),
        ("unix:///run/a%20b?db=3", "unix:///run/a%20b?db=3", "redis+socket:///run/a%20b?virtual_host=3"),
        ("redis+socket:///run/s", "unix:///run/s", "redis+socket:///run/s?virtual_host=0"),
    ],
)
def test_each_reader_gets_its_spelling_and_people_never_see_the_password(url, shown, broker):
    address = Address.parse(url)
    assert (str(address), address.broker_url) == (shown, broker)
    assert "p@ss" not in repr(address)


def test_tls_always_verifies():
    assert Address.parse("rediss://hub").tls_options["ssl_cert_reqs"] == ssl.CERT_REQUIRED
    with pytest.raises(InputError, match="always verified"):
        Address.parse("rediss://hub?ssl_cert_reqs=none")


@pytest.mark.parametrize(
    "url", ["hub:6379", "http://:secret@hub", "redis://:secret/x@hub", "redis://:secret@hub/a"]
)
def test_a_bad_url_is_not_repeated(url):
    with pytest.raises(InputError, match="bad farm URL") as caught:
        Address.parse(url)
    assert "secret" not in str(caught.value)
