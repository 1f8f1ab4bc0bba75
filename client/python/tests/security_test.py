"""TLS, mutual TLS and tokens, and what each mistake with them is called."""

import pickle
import shutil
import sys
import traceback
from concurrent.futures import ThreadPoolExecutor

import dask.array as da
import grpc
import numpy as np
import pytest
import tensorreduce as tr
import tensorreduce.dask
from harness import ROOT, Server, eventually, own_host, run, tls_flags

OPENSSL = ROOT.parent / "env/bin/openssl"
RIGHT, WRONG = "right" + "-secret", "wrong" + "-secret"
TRUST = {"tls_ca": "ours/ca.pem"}
IDENTITY = {"tls_cert": "ours/client.pem", "tls_key": "ours/client.key"}


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("credentials")
    for authority in "ours", "theirs":
        run(ROOT / "tests/certificates", folder / authority)
    (folder / "tokens").write_text(f"other\n{RIGHT}\n")
    (folder / "right").write_text(f"\ufeff# Rotated on Monday.\r\n\r\n {RIGHT}\r\n{WRONG}\r\n")
    (folder / "empty").touch()
    return folder


@pytest.fixture(autouse=True)
def among_the_files(files, monkeypatch):
    monkeypatch.chdir(files)


@pytest.fixture(scope="module")
def addresses(files):
    tokens = ["--token-file", files / "tokens"]
    servers = {
        "plain": Server(files, *tokens),
        "tls": Server(files, *tokens, *tls_flags(files / "ours")),
        "mutual": Server(files, *tls_flags(files / "ours", mutual=True)),
    }
    yield {kind: server.address for kind, server in servers.items()}
    for server in servers.values():
        server.close()


@pytest.mark.parametrize(
    ("kind", "security"),
    [
        ("plain", {"token": RIGHT}),
        ("tls", {**TRUST, "token_file": "right"}),
        ("tls", {**TRUST, "token": RIGHT, "tls_server_name": "reduced.test"}),
        ("mutual", {**TRUST, **IDENTITY}),
    ],
)
def test_every_kind_of_client_is_let_in(addresses, kind, security, monkeypatch):
    client = tr.Client(addresses[kind].replace("127.0.0.1", "localhost"), **security)
    lazy = tensorreduce.dask.Client(addresses[kind], **security).sum(da.ones(4, chunks=2))
    monkeypatch.chdir("/")
    assert client.sum([1, 2]) == 3
    assert pickle.loads(pickle.dumps(client)).sum(np.ones(1 << 20)) == 1 << 20
    assert pickle.loads(pickle.dumps(lazy)).compute() == 4
    assert RIGHT not in repr([client, vars(client), client.accumulator("a"), dict(lazy.dask)])


def test_a_certificate_is_checked_against_the_name_as_written(addresses, name_server):
    name_server.hosts = ["127.0.0.1"]
    right, wrong = (
        tr.Client(addresses["tls"].replace("127.0.0.1", host), token=RIGHT, **TRUST)
        for host in ("reduced.test", "other.test")
    )
    assert (right.sum([1]), right.stored_tensors()) == (1, [])
    for call in wrong.info, wrong.stored_tensors:
        with pytest.raises(tr.UnauthenticatedError, match="another name"):
            call()


def test_the_systems_roots_are_trusted(addresses, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", "ours/ca.pem")
    assert tr.Client(addresses["tls"], tls=True, token=RIGHT).sum([1]) == 1


@pytest.mark.parametrize("copies", [1, 2], ids=["alone", "listed"])
@pytest.mark.parametrize(
    ("kind", "security", "error", "words"),
    [
        ("plain", {}, tr.UnauthenticatedError, "pass token or token_file"),
        ("plain", {"token": WRONG}, tr.UnauthenticatedError, "no bearer token that"),
        ("plain", TRUST, tr.UnauthenticatedError, "doesn't speak TLS"),
        ("tls", {"token": RIGHT}, tr.UnavailableError, "requires TLS"),
        ("tls", {"tls": True}, tr.UnauthenticatedError, "not signed by a CA"),
        ("tls", {**TRUST, "tls_server_name": "a.test"}, tr.UnauthenticatedError, "another name"),
        ("mutual", TRUST, tr.UnavailableError, "requires a client certificate"),
        (
            "mutual",
            {**TRUST, "tls_cert": "theirs/client.pem", "tls_key": "theirs/client.key"},
            tr.UnavailableError,
            "--tls-client-ca",
        ),
    ],
)
def test_a_refusal_names_its_cause(addresses, kind, security, error, words, copies):
    names = [addresses[kind], addresses[kind].replace("127.0.0.1", "localhost")]
    with pytest.raises(error, match=words) as caught:
        tr.Client(",".join(names[:copies]), retries=0, **security).sum([1])
    below_the_test = caught.tb.tb_next
    report = traceback.TracebackException(error, caught.value, below_the_test, capture_locals=True)
    assert "-secret" not in "".join(report.format())
    assert not caught.value.in_doubt


KEYS = {
    "Ed25519": ["ed25519"],
    "Ed448": ["ed448"],
    "P-521": ["ec", "-pkeyopt", "ec_paramgen_curve:P-521"],
    "RSA-PSS": ["rsa-pss"],
    "P-384": ["ec", "-pkeyopt", "ec_paramgen_curve:P-384"],
    "RSA": ["rsa:2048"],
}
# pip's grpcio comes first on the path, and conda-forge's, on OpenSSL, lies in the environment.
UNUSABLE = [] if grpc.__file__.startswith(sys.prefix) else ["Ed25519", "Ed448", "P-521", "RSA-PSS"]


def self_signed(kind, folder):
    request = ["req", "-config", "/dev/null", "-x509", "-noenc", "-subj", "/CN=a"]
    name = ["-addext", "subjectAltName=IP:127.0.0.1,DNS:localhost"]
    cert, key = folder / "own.pem", folder / "own.key"
    run(OPENSSL, *request, *name, "-newkey", *KEYS[kind], "-keyout", key, "-out", cert)
    return cert, key


@pytest.mark.parametrize("kind", KEYS)
def test_a_servers_key_works_or_is_named(start_server, tmp_path, kind):
    cert, key = self_signed(kind, tmp_path)
    server = start_server("--tls-cert", cert, "--tls-key", key)
    for address in server.address, f"{server.address},localhost:{server.port}":
        client = tr.Client(address, tls_ca=cert, retries=0)
        if kind in UNUSABLE:
            with pytest.raises(tr.UnavailableError, match=r"grpcio can't use.*RSA, P-256 or P-384"):
                client.sum([1])
        else:
            assert client.sum([1]) == 1


@pytest.mark.parametrize("kind", KEYS)
def test_a_clients_key_works_or_is_named(start_server, files, tmp_path, kind):
    cert, key = self_signed(kind, tmp_path)
    server = start_server(*tls_flags(files / "ours"), "--tls-client-ca", cert)
    client = tr.Client(server.address, **TRUST, tls_cert=cert, tls_key=key, retries=0)
    if kind in UNUSABLE:
        with pytest.raises(tr.Error, match=r"grpcio can't .* tls_key.*RSA, P-256 or P-384"):
            client.sum([1])
    else:
        assert client.sum([1]) == 1


def test_an_expired_certificate_is_named(files):
    """`reduced` won't start with one, but may outlive its own."""
    request = ["req", "-config", "/dev/null", "-x509", "-key", "ours/server.key", "-subj", "/CN=a"]
    dates = ["-not_before", "20200101000000Z", "-not_after", "20200102000000Z"]
    run(OPENSSL, *request, *dates, "-out", "expired.pem")
    pair = [(files / name).read_bytes() for name in ("ours/server.key", "expired.pem")]
    server = grpc.server(ThreadPoolExecutor(1))
    port = server.add_secure_port("127.0.0.1:0", grpc.ssl_server_credentials([pair]))
    server.start()
    try:
        with pytest.raises(tr.UnauthenticatedError, match="has expired or"):
            tr.Client(f"127.0.0.1:{port}", tls_ca="expired.pem").sum([1])
    finally:
        server.stop(None).wait()


@pytest.mark.parametrize(
    ("security", "error", "words"),
    [
        ({"token": RIGHT + "\n"}, ValueError, "printable ASCII"),
        ({"token": ""}, ValueError, "printable ASCII"),
        ({"token": RIGHT, "token_file": "right"}, ValueError, "not both"),
        ({"token_file": RIGHT}, FileNotFoundError, "token_file"),
        ({"token_file": "empty"}, ValueError, "holds no token"),
        ({"tls_ca": "right"}, ValueError, "no PEM certificate"),
        ({"tls_ca": "absent.pem"}, FileNotFoundError, "absent.pem"),
        ({"tls": False, **TRUST}, ValueError, "excludes"),
        ({"tls_cert": "ours/client.pem"}, ValueError, "go together"),
        ({**TRUST, **IDENTITY, "tls_key": "theirs/client.key"}, ValueError, "its unencrypted key"),
        ({"tokne": RIGHT}, TypeError, "no keyword 'tokne'"),
    ],
)
def test_wrong_settings_are_refused_at_once(addresses, security, error, words):
    with pytest.raises(error, match=words) as caught:
        tr.Client(addresses["plain"], **security)
    assert RIGHT not in "".join(traceback.format_exception(caught.value))


@pytest.mark.parametrize("make", [tr.Client, tensorreduce.dask.Client])
def test_a_token_leaves_loopback_in_plain_text_only_on_request(addresses, make, name_server):
    name_server.hosts = ["127.0.0.1"]
    address = addresses["plain"].replace("127.0.0.1", "reduced.test")
    with pytest.raises(ValueError, match=f"plain text to {address}"):
        make(f"{addresses['plain']},{address}", token=RIGHT)
    assert int(make(address, token=RIGHT, allow_plaintext_token=True).sum([1, 2])) == 3


def test_a_token_file_is_read_again_as_soon_as_its_token_is_refused(addresses, tmp_path):
    (tmp_path / "token").write_text(WRONG)
    client = tr.Client(addresses["plain"], token_file=tmp_path / "token")
    (tmp_path / "token").write_text(RIGHT)
    assert client.sum(np.ones(1 << 20)) == 1 << 20


@pytest.mark.parametrize("kind", ["tls", "mutual"])
def test_new_files_are_taken_up_though_nothing_has_failed(addresses, tmp_path, kind):
    live = shutil.copytree("ours", tmp_path / "live")
    (live / "token").write_text(RIGHT)
    paths = {"tls_cert": "client.pem", "tls_key": "client.key", "token_file": "token"}
    client = tr.Client(
        addresses[kind], **TRUST, **{key: live / file for key, file in paths.items()}
    )
    assert client.sum([1]) == 1
    if kind == "tls":
        (live / "token").write_text(WRONG)
    else:
        shutil.copytree("theirs", live, dirs_exist_ok=True)
    with pytest.raises((tr.UnauthenticatedError, tr.UnavailableError)):
        eventually(lambda: client.sum([1]) != 1)


def test_a_long_lived_client_takes_up_rotated_certificates(files, start_server, tmp_path):
    live = shutil.copytree("ours", tmp_path / "live")
    servers = [start_server(*tls_flags(files / "ours", True), listen=f"{own_host()}:0")]
    client = tr.Client(
        servers[0].address,
        tls_ca=live / "ca.pem",
        tls_cert=live / "client.pem",
        tls_key=live / "client.key",
        tls_server_name="reduced.test",
    )

    def restart(authority):
        servers[-1].kill()
        servers.append(start_server(*tls_flags(files / authority, True), listen=client.address))

    assert client.sum([1]) == 1
    shutil.copy("theirs/client.key", live)
    restart("ours")
    assert client.sum([2]) == 2, "half a rotation is not taken"
    restart("theirs")
    with pytest.raises(tr.UnauthenticatedError):
        client.sum([3])
    shutil.copytree("theirs", live, dirs_exist_ok=True)
    assert client.sum([4]) == 4
