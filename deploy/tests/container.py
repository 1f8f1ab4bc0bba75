"""The release archive, run as a container would run it."""

import json
import os
import re
import signal
import subprocess
import urllib.request
from pathlib import Path

from programs import BIN, attempt, wait_for

# The oldest glibc that the programs run on is the one that they were linked against.
GLIBC = Path(os.environ["BUILD_PREFIX"]) / "x86_64-conda-linux-gnu/sysroot/lib64"
DOCKERFILE = Path("deploy/Dockerfile").read_text()
[IMAGE_VOLUME] = re.findall(r"^VOLUME (\S+)$", DOCKERFILE, re.MULTILINE)
# What the log says before each address that the server has bound.
ANNOUNCEMENTS = {"listen": "listening", "health-listen": "health", "metrics-listen": "metrics"}


class BareRoot:
    """Holds glibc and the archive alone. It is read-only, has no GPU, and its user is not root."""

    def __init__(self, unpacked):
        self.unpacked = unpacked

    def flags(self, environment, mounts):
        """For bwrap. A mount is a source, a target and whether it is read-only."""
        flags = ["--unshare-user", "--uid", "65532", "--gid", "65532", "--cap-drop", "ALL"]
        flags += ["--unshare-pid", "--as-pid-1", "--die-with-parent", "--clearenv"]
        flags += ["--proc", "/proc", "--dev", "/dev"]
        always = [(GLIBC, "/lib64", True), (self.unpacked, "/opt/tensorreduce", True)]
        for source, target, read_only in always + mounts:
            flags += ["--ro-bind" if read_only else "--bind", source, target]
        for name, value in {"PATH": "/opt/tensorreduce/bin", **environment}.items():
            flags += ["--setenv", name, value]
        return [*flags, "--remount-ro", "/", "--chdir", "/"]

    def attempt(self, *command, files=None):
        """Runs a command in the folder `files`."""
        flags = self.flags({}, [(files, "/files", True)] if files else [])
        return attempt("bwrap", *flags, *(["--chdir", "/files"] if files else []), *command)


class Container:
    """`reduced` in a bare root. Each 0.0.0.0:PORT in its settings becomes a free loopback port."""

    def __init__(self, root, log, arguments=(), environment=None, mounts=()):
        image = dict(re.findall(r"((?:REDUCED|XDG)_\w+)=(\S+)", DOCKERFILE))
        environment = image | (environment or {})
        settings = {
            name.removeprefix("REDUCED_").lower().replace("_", "-"): value
            for name, value in environment.items()
        }
        settings |= dict(word[2:].split("=", 1) for word in arguments if "=" in word)
        self._announcements = {
            int(settings[flag].removeprefix("0.0.0.0:")): announcement
            for flag, announcement in ANNOUNCEMENTS.items()
            if flag in settings
        }
        self._log = log
        words = [*root.flags(environment, list(mounts)), "reduced", *arguments]
        words = [re.sub(r"0\.0\.0\.0:\d+$", "127.0.0.1:0", str(word)) for word in words]
        self._info = log.with_suffix(".json")
        with log.open("w") as errors, self._info.open("w") as info:
            command = [BIN / "bwrap", "--info-fd", str(info.fileno()), *words]
            self.process = subprocess.Popen(command, stderr=errors, pass_fds=[info.fileno()])
        wait_for(lambda: "listening on" in self.log() or self.process.poll() is not None, self.log)

    def log(self):
        return self._log.read_text()

    def address(self, port=50051):
        """Where a port of the container can be reached."""
        found = re.search(rf"{self._announcements[port]} on (127\.0\.0\.1:\d+)", self.log())
        assert found, self.log()
        return found[1]

    def probe(self, port):
        """As kubelet does: in plaintext, with no token, for the empty service name."""
        flags = ["-plaintext", "-import-path", "server/health", "-proto", "health.proto"]
        done = attempt("grpcurl", *flags, self.address(port), "grpc.health.v1.Health/Check")
        return json.loads(done.stdout)["status"] if done.returncode == 0 else done.stderr

    def metrics(self, port):
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(f"http://{self.address(port)}/metrics", timeout=60) as reply:
            return reply.read().decode()

    def terminate(self):
        os.kill(json.loads(self._info.read_text())["child-pid"], signal.SIGTERM)

    def close(self):
        self.process.kill()
        self.process.wait()
