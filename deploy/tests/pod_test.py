"""`reduced` with the arguments, environment and files of the pods that we render."""

import json
import uuid
from pathlib import Path

import pytest
from chart import VARIANTS, by_kind, pod_spec
from container import IMAGE_VOLUME
from programs import output_of, wait_for

SECRETS = {
    "server": {"tls.crt": "server.pem", "tls.key": "server.key"},
    "authority": {"ca.crt": "ca.pem"},
    "tokens": {"tokens": "token"},
}
CREDENTIALS = {
    "open": "",
    "tokens": "--tls-ca={0}/ca.pem --token-file={0}/token",
    "mutual": "--tls-ca={0}/ca.pem --tls-cert={0}/client.pem --tls-key={0}/client.key",
}
PROBES = ["startupProbe", "readinessProbe", "livenessProbe"]


def project(secret, files, folder):
    """As kubelet writes a Secret: into a new folder, to which it then turns the link ..data."""
    version = folder / f"..{uuid.uuid4().hex}"
    version.mkdir()
    for item in secret["items"]:
        content = files / SECRETS[secret["secretName"]][item["key"]]
        (version / item["path"]).write_bytes(content.read_bytes())
        (version / item["path"]).chmod(secret["defaultMode"])
        if not (folder / item["path"]).is_symlink():
            (folder / item["path"]).symlink_to(f"..data/{item['path']}")
    (folder / "..next").symlink_to(version.name)
    (folder / "..next").rename(folder / "..data")


@pytest.fixture
def write_secrets(tmp_path):
    def write_secrets(spec, files):
        for volume in spec.get("volumes") or []:
            if "secret" in volume:
                (tmp_path / volume["name"]).mkdir(exist_ok=True)
                project(volume["secret"], files, tmp_path / volume["name"])

    return write_secrets


@pytest.fixture
def start_pod(start, write_secrets, files, tmp_path):
    def start_pod(spec):
        [container] = spec["containers"]
        write_secrets(spec, files)
        mounts = []
        for mount in container.get("volumeMounts") or []:
            source = tmp_path / mount["name"] / mount.get("subPath", "")
            source.mkdir(parents=True, exist_ok=True)
            mounts.append((source, mount["mountPath"], mount.get("readOnly", False)))
        if IMAGE_VOLUME not in [target for _, target, _ in mounts]:
            # As containerd does: writable, and this container's alone.
            (fleeting := tmp_path / uuid.uuid4().hex).mkdir()
            mounts.append((fleeting, IMAGE_VOLUME, False))
        environment = {item["name"]: item["value"] for item in container.get("env", [])}
        return start(arguments=container["args"], environment=environment, mounts=mounts)

    return start_pod


def probe(pod, spec, kind):
    return pod.probe(spec["containers"][0][kind]["grpc"]["port"])


@pytest.mark.parametrize("variant", CREDENTIALS)
def test_a_pod_passes_its_probes_and_answers(variant, start_pod, reducectl):
    spec = pod_spec(VARIANTS[variant])
    pod = start_pod(spec)
    assert [probe(pod, spec, kind) for kind in PROBES] == ["SERVING"] * 3
    credentials = CREDENTIALS[variant].format(".")
    assert output_of(reducectl(pod, f"sum matrix.npy {credentials}")) == "66.0\n"
    assert all(json.loads(line) for line in pod.log().splitlines())


@pytest.mark.parametrize("variant", ["tokens", "mutual"])
def test_a_changed_secret_takes_effect_in_a_running_pod(
    variant, start_pod, write_secrets, files, reducectl
):
    spec = pod_spec(VARIANTS[variant])
    pod = start_pod(spec)
    old, new = CREDENTIALS[variant].format("."), CREDENTIALS[variant].format("other")
    write_secrets(spec, files / "other")
    wait_for(lambda: reducectl(pod, f"info {new}").returncode == 0, pod.log)
    trusting_the_new_server = old.replace("./ca.pem", "other/ca.pem")
    assert reducectl(pod, f"info {trusting_the_new_server}").returncode != 0


def test_a_stopping_pod_is_not_ready_but_still_answers(start_pod, reducectl):
    spec = pod_spec(VARIANTS["open"] | {"drain": {"delaySeconds": 600}})
    pod = start_pod(spec)
    pod.terminate()
    wait_for(lambda: probe(pod, spec, "readinessProbe") == "NOT_SERVING", pod.log)
    assert output_of(reducectl(pod, "sum matrix.npy")) == "66.0\n"
    # As process 1 it gets no signal's default action, and a second one must still end it.
    pod.terminate()
    assert pod.process.wait(timeout=60) != 0


def test_an_accumulator_outlasts_its_pod(start_pod, reducectl):
    spec = pod_spec({"backend": "cpu", "allowUnauthenticated": True, "drain": {"delaySeconds": 0}})
    pod = start_pod(spec)
    output_of(reducectl(pod, "acc create total --op=sum"))
    output_of(reducectl(pod, "acc add total matrix.npy --id=first"))
    pod.terminate()
    assert pod.process.wait(timeout=60) == 0
    assert "66" in output_of(reducectl(start_pod(spec), "acc get total"))


def test_the_data_root_is_the_claim(start_pod, reducectl, files, tmp_path):
    pod = start_pod(pod_spec(VARIANTS["open"] | {"dataRoot": {"claim": "a", "subPath": "b"}}))
    (tmp_path / "data/b/there.npy").write_bytes((files / "matrix.npy").read_bytes())
    assert output_of(reducectl(pod, "sum --server-file=there.npy")) == "66.0\n"


def test_metrics_are_on_the_port_of_that_name(start_pod):
    spec = pod_spec(VARIANTS["mutual"])
    ports = {port["name"]: port["containerPort"] for port in spec["containers"][0]["ports"]}
    assert "# TYPE tensorreduce_" in start_pod(spec).metrics(ports["metrics"])


def manifest_spec():
    deployment = by_kind(Path("deploy/kubernetes.yaml").read_text())["Deployment"]
    return deployment["spec"]["template"]["spec"]


@pytest.mark.parametrize("spec", [lambda: pod_spec(VARIANTS["gpu"]), manifest_spec])
def test_a_gpu_pod_without_a_gpu_fails_for_that_reason(spec, start_pod):
    pod = start_pod(spec())
    assert pod.process.wait(timeout=60) == 1
    assert "no usable GPU" in pod.log()


def manifest_spec_on_the_cpu():
    spec = manifest_spec()
    spec["containers"][0]["args"] = ["--backend=cpu"]
    return spec


def test_the_plain_manifest_passes_its_probes(start_pod):
    spec = manifest_spec_on_the_cpu()
    pod = start_pod(spec)
    assert [probe(pod, spec, kind) for kind in PROBES] == ["SERVING"] * 3


@pytest.mark.parametrize("spec", [lambda: pod_spec(VARIANTS["open"]), manifest_spec_on_the_cpu])
def test_a_pod_without_a_claim_refuses_accumulators(spec, start_pod, reducectl):
    pod = start_pod(spec())
    refused = reducectl(pod, "acc create total --op=sum")
    assert refused.returncode != 0
    assert "/no-state-volume" in refused.stderr
    assert output_of(reducectl(pod, "sum matrix.npy")) == "66.0\n"


def test_a_pod_without_a_claim_keeps_accumulators_in_memory_on_request(start_pod, reducectl):
    pod = start_pod(pod_spec(VARIANTS["open"] | {"extraArgs": ["--state-dir=none"]}))
    output_of(reducectl(pod, "acc create total --op=sum"))
    output_of(reducectl(pod, "acc add total matrix.npy"))
    assert "66" in output_of(reducectl(pod, "acc get total"))
