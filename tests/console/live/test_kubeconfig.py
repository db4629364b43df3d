"""What is taken from an uploaded kubeconfig."""

import base64

import pytest
import yaml

from console.live.kubeconfig import Credentials, read_kubeconfig
from scheduler.errors import InputError

NOTHING = Credentials("", "", "")
SERVER = {"server": "https://api.example.com", "certificate-authority-data": base64.b64encode(b"PEM").decode()}


def kubeconfig(cluster=SERVER, user=None, current="lab"):
    return yaml.safe_dump(
        {
            "current-context": current,
            "contexts": [{"name": name, "context": {"cluster": name, "user": name}} for name in ("other", "lab")],
            "clusters": [
                {"name": "other", "cluster": {"server": "https://other"}},
                {"name": "lab", "cluster": cluster},
            ],
            "users": [{"name": "other", "user": {"token": "o"}}, {"name": "lab", "user": user or {"token": "hunter2"}}],
        }
    )


def test_the_current_or_named_context_fills_in_what_is_not_given():
    saved_on_windows = "\ufeff" + kubeconfig().replace("\n", "\r\n")

    assert read_kubeconfig(saved_on_windows, "", NOTHING) == ("https://api.example.com", "PEM", "hunter2")
    assert read_kubeconfig(kubeconfig(), "other", Credentials("", "CA", "mine")) == ("https://other", "CA", "mine")


def test_no_command_is_run(tmp_path):
    text = kubeconfig(user={"exec": {"command": "touch", "args": [str(tmp_path / "ran")]}})

    with pytest.raises(InputError, match="runs a command"):
        read_kubeconfig(text, "", NOTHING)
    assert read_kubeconfig(text, "", Credentials("", "", "mine")).token == "mine"
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (kubeconfig(user={"tokenFile": "token"}), "reads a file"),
        (kubeconfig(user={"auth-provider": {"name": "oidc"}}), "uses a plugin"),
        (kubeconfig(user={"client-key-data": "hunter2"}), "client certificate"),
        (kubeconfig(user={"token": "REDACTED"}), "--raw"),
        (kubeconfig(SERVER | {"certificate-authority-data": "DATA+OMITTED"}), "--raw"),
        (kubeconfig({"server": "https://a", "certificate-authority": "ca.crt"}), "CA is in a file"),
        (kubeconfig({"server": "https://a", "insecure-skip-tls-verify": True}), "TLS verification"),
        (kubeconfig(SERVER | {"proxy-url": "http://proxy"}), "proxy-url"),
        (kubeconfig({}), "names no server"),
        (kubeconfig(current=""), "Name one of its contexts: other, lab"),
        ("users: [{user: {token: hunter2}", "not valid YAML"),
        ("hunter2", "not one kubeconfig"),
        ("kind: Pod", "no context"),
    ],
    ids=lambda value: value if len(value) < 20 else "",
)
def test_what_cannot_be_used_is_named_and_no_secret_is_quoted(text, cause):
    with pytest.raises(InputError, match=cause) as caught:
        read_kubeconfig(text, "", NOTHING)

    assert "hunter2" not in str(caught.value)
