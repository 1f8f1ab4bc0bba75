"""The chart's own addresses, in a network that holds nothing but its loopback interface."""

import sys

import pytest
from chart import pod_spec
from programs import run

# Arguments: the server's command line.
SCRAPE = """
import http.client, subprocess, sys

server = subprocess.Popen(sys.argv[1:], stderr=subprocess.PIPE, text=True)
assert any("listening on" in line for line in server.stderr)
for host in "127.0.0.1", "::1":
    connection = http.client.HTTPConnection(host, 9464, timeout=60)
    connection.request("GET", "/metrics")
    print(host, b"tensorreduce_serving 1" in connection.getresponse().read())
server.kill()
"""


@pytest.mark.usefixtures("root")
def test_metrics_are_served_over_ipv4_and_ipv6(unpacked):
    values = {"backend": "cpu", "allowUnauthenticated": True, "state": {"enabled": False}}
    arguments = pod_spec(values)["containers"][0]["args"]
    alone = ["--unshare-user", "--unshare-net", "--unshare-pid", "--ro-bind", "/", "/"]
    alone += ["--as-pid-1", "--die-with-parent", "--proc", "/proc", "--dev", "/dev"]
    scraped = run(
        "bwrap", *alone, sys.executable, "-c", SCRAPE, unpacked / "bin/reduced", *arguments
    )
    assert scraped == "127.0.0.1 True\n::1 True\n"
