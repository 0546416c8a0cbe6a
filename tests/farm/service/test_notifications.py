import pytest
from apprise.plugins.discord import NotifyDiscord
from apprise.plugins.pushover import NotifyPushover

from farm.model.verdicts import Status
from farm.service.notifications import Notification, Recipient, notify

LINES = [f"newly broken: benchdnn/current/matmul/f32/{n}x1000:1000x512 on Card (fail)" for n in range(60)]
DISCORD, PUSHOVER = f"discord://{'1' * 18}/{'t' * 64}", f"pover://{'u' * 30}@{'a' * 30}"


def sent_to(url, plugin, monkeypatch):
    """Return the title and body of each message that apprise would post."""
    sent = []
    monkeypatch.setattr(plugin, "send", lambda _, body, title="", **__: sent.append((title, body)) or True)
    notify([Recipient("urls:1", url, None)], "nightly", Notification("red", "\n".join(LINES), Status.RED))
    return sent


@pytest.mark.parametrize(
    ("url", "plugin", "most"), [(DISCORD, NotifyDiscord, 2000), (PUSHOVER, NotifyPushover, 1024)]
)
def test_a_long_message_arrives_whole_in_parts_that_the_service_accepts(url, plugin, most, monkeypatch):
    sent = sent_to(url, plugin, monkeypatch)
    assert max(len(body) for _, body in sent) <= most
    assert "".join("".join(body for _, body in sent).split()) == "".join("".join(LINES).split())


def test_a_url_may_choose_otherwise(monkeypatch):
    [(_, body)] = sent_to(f"{PUSHOVER}?overflow=truncate", NotifyPushover, monkeypatch)
    assert len(body) <= 1024
