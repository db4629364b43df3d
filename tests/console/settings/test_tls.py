"""Whatever the console reaches over TLS must show a good certificate. Redis is real."""

import socket
import subprocess
from contextlib import suppress

import pytest

from tests.support.programs import free_port, require, wait_until
from tests.support.served import Console

SEND = "from console.celery import app; print(app.send_task('nothing', queue='tests').id and 'sent')"

pytestmark = pytest.mark.database_server


@pytest.fixture(scope="module")
def tls_redis(tmp_path_factory):
    """Its port, and its certificate, which is for 127.0.0.1 alone and signs itself."""
    folder, port = tmp_path_factory.mktemp("redis"), free_port()
    certificate, key = folder / "redis.crt", folder / "redis.key"
    subject = ["-subj", "/CN=redis", "-addext", "subjectAltName=IP:127.0.0.1"]
    files = ["-newkey", "rsa:2048", "-nodes", "-keyout", key, "-out", certificate]
    subprocess.run([require("openssl"), "req", "-x509", *subject, *files], check=True, capture_output=True)
    tls = ["--tls-port", str(port), "--tls-cert-file", certificate, "--tls-key-file", key, "--tls-auth-clients", "no"]
    command = [require("redis-server"), "--bind", "127.0.0.1", "--port", "0", "--save", "", *tls]

    def listens():
        with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
            return True

    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        try:
            wait_until(listens, "Redis")
            yield port, str(certificate)
        finally:
            process.kill()


@pytest.mark.parametrize(
    ("url", "trusted", "cause"),
    [
        pytest.param("rediss://127.0.0.1:{port}/0", False, "certificate verify failed", id="unknown-ca"),
        pytest.param("rediss://localhost:{port}/0", True, "Hostname mismatch", id="another-hosts-certificate"),
    ],
)
def test_nothing_is_sent_to_a_redis_with_a_false_certificate(tmp_path, tls_redis, url, trusted, cause):
    port, ca = tls_redis
    console = Console(tmp_path, env={"REDIS_URL": url.format(port=port), "REDIS_CA_FILE": ca if trusted else ""})

    with pytest.raises(AssertionError, match=cause):
        console.manage("shell", "-v0", "-c", SEND)


def test_the_ca_may_be_named_in_the_url(tmp_path, tls_redis):
    port, ca = tls_redis
    url = f"rediss://127.0.0.1:{port}/0?ssl_cert_reqs=required&ssl_ca_certs={ca}"

    assert Console(tmp_path, env={"REDIS_URL": url}).manage("shell", "-v0", "-c", SEND) == "sent"


def test_workers_come_up_on_a_redis_that_the_ca_vouches_for(start_console, tls_redis):
    port, ca = tls_redis

    console = start_console(env={"REDIS_URL": f"rediss://127.0.0.1:{port}/0", "REDIS_CA_FILE": ca})

    assert (console.health(), "insecure" in console.log) == (200, False)


@pytest.mark.parametrize(
    ("env", "cause"),
    [
        ({"REDIS_URL": "rediss://localhost/0?ssl_cert_reqs=none"}, "ssl_cert_reqs would accept"),
        ({"REDIS_URL": "rediss://localhost/0?ssl_check_hostname=false"}, "ssl_check_hostname would accept"),
        ({"REDIS_URL": "rediss://localhost/0", "REDIS_CA_FILE": __file__}, "PEM certificates"),
        ({"REDIS_URL": "redis://localhost/0", "REDIS_CA_FILE": __file__}, "starts with rediss://"),
        ({"OIDC_ISSUER": "http://sso.example.com"}, "must start with https://"),
    ],
)
def test_settings_that_would_trust_anyone_are_refused(tmp_path, env, cause):
    with pytest.raises(AssertionError, match=cause):
        Console(tmp_path, env=env).manage("diffsettings")
