"""A real etcd and kube-apiserver on loopback, with RBAC on, and with no kubelet and no controllers."""

import fcntl
import json
import os
import secrets
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

import requests
import yaml
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec

from console.live.connection import Connection, path_of
from scheduler import RESOURCES
from tests.support.programs import free_port, require, wait_until

ROOT = Path(__file__).parents[2]
RBAC = ROOT / "deploy" / "rbac"
SCHEDULER_NAMESPACES = ("volcano-system", "yunikorn")


def program(name):
    return require(name, os.pathsep.join([str(ROOT / ".tools/kube/bin"), os.environ["PATH"]]))


@contextmanager
def running_plane():
    """Only one runs on a machine at a time, so never ask for a second while you hold one."""
    with (
        open(Path(tempfile.gettempdir()) / f"weighbridge-plane-{os.getuid()}.lock", "w") as lock,
        tempfile.TemporaryDirectory(prefix="weighbridge-plane-") as folder,
        ExitStack() as stack,
    ):
        fcntl.flock(lock, fcntl.LOCK_EX)
        plane = Plane(Path(folder))
        stack.enter_context(plane.etcd())
        stack.callback(plane.stop)
        plane.start()
        yield plane


class Plane:
    """Its own methods act as the cluster's administrator."""

    def __init__(self, folder):
        self.folder, self.port, self.etcd_url = folder, free_port(), f"http://127.0.0.1:{free_port()}"
        self.url = f"https://127.0.0.1:{self.port}"
        self.admin_token = secrets.token_hex(16)
        self.ca_file = folder / "certificates" / "apiserver.crt"
        self.key_file = self.ca_file.with_suffix(".key")
        self._server, self._served, self._session = ExitStack(), {}, requests.Session()
        self._session.trust_env, self._session.verify = False, str(self.ca_file)
        (folder / "tokens.csv").write_text(f"{self.admin_token},admin,admin,system:masters\n")
        (folder / "signing.key").write_bytes(
            ec.generate_private_key(ec.SECP256R1()).private_bytes(
                serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption()
            )
        )

    @property
    def ca(self):
        return self.ca_file.read_text()

    def etcd(self):
        peer = f"http://127.0.0.1:{free_port()}"
        return self._running(
            "etcd",
            f"--data-dir={self.folder}/etcd",
            "--unsafe-no-fsync",
            *(f"--{flag}-client-urls={self.etcd_url}" for flag in ("listen", "advertise")),
            *(f"--{flag}-peer-urls={peer}" for flag in ("listen", "initial-advertise")),
            f"--initial-cluster=default={peer}",
        )

    def start(self, *flags):
        """Start the API server. After `stop`, it comes back with the same address, certificate and objects."""
        process = self._server.enter_context(
            self._running(
                "kube-apiserver",
                f"--etcd-servers={self.etcd_url}",
                f"--cert-dir={self.ca_file.parent}",
                *(f"--{flag}-address=127.0.0.1" for flag in ("bind", "advertise")),
                f"--secure-port={self.port}",
                "--endpoint-reconciler-type=none",
                "--service-cluster-ip-range=10.96.0.0/16",
                "--authorization-mode=RBAC",
                f"--token-auth-file={self.folder}/tokens.csv",
                *(f"--service-account-{flag}-file={self.folder}/signing.key" for flag in ("key", "signing-key")),
                f"--service-account-issuer={self.url}",
                # These two wait for controllers, to make default accounts and to lift a new node's taint.
                "--disable-admission-plugins=ServiceAccount,TaintNodesByCondition",
                *flags,
            )
        )

        def ready():
            assert process.poll() is None, self.log("kube-apiserver")[-3000:]
            try:
                return all(self.request("GET", path).ok for path in ("/readyz", "/api/v1/namespaces/default"))
            except OSError:
                return False

        wait_until(ready, "the API server")

    def stop(self):
        self._session.close()
        self._server.close()

    def log(self, name):
        return (self.folder / f"{name}.log").read_text()

    def request(self, method, path, token=None, headers=None, **options):
        headers = {"Authorization": f"Bearer {token or self.admin_token}", **(headers or {})}
        return self._session.request(method, self.url + path, headers=headers, **({"timeout": 60} | options))

    def call(self, method, path, **options):
        response = self.request(method, path, **options)
        assert response.ok, f"{method} {path}: {response.text}"
        return response.json()

    def get(self, path):
        return self.call("GET", path)

    def patch(self, path, patch):
        return self.call("PATCH", path, json=patch, headers={"Content-Type": "application/merge-patch+json"})

    def delete(self, path):
        return self.call("DELETE", path, params={"gracePeriodSeconds": 0})

    def path(self, manifest):
        version, meta = manifest["apiVersion"], manifest["metadata"]
        resource = self._resources(version, manifest["kind"])[0]
        namespace = meta.get("namespace", "default") if resource["namespaced"] else ""
        return path_of(version, resource["name"], namespace, meta["name"])

    def apply(self, *sources):
        """Create or update manifests, given as dicts, YAML text or paths. A `status` is written too."""
        applied = []
        for source in sources:
            text = source.read_text() if isinstance(source, Path) else source
            for manifest in [source] if isinstance(source, dict) else filter(None, yaml.safe_load_all(text)):
                applied += self.apply(*manifest["items"]) if "items" in manifest else [self._apply(manifest)]
        return applied

    def serve(self, *kinds):
        """Define custom resources that Weighbridge reads, by kind, with any content allowed: `serve("Queue")`."""
        for resource in (resource for resource in RESOURCES if resource.optional and resource.key in kinds):
            version = {
                "name": resource.api_version.rpartition("/")[2],
                "served": True,
                "storage": True,
                "subresources": {"status": {}},
                "schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}},
            }
            self.apply(
                {
                    "apiVersion": "apiextensions.k8s.io/v1",
                    "kind": "CustomResourceDefinition",
                    "metadata": {"name": resource.name, "annotations": {"api-approved.kubernetes.io": "unapproved"}},
                    "spec": {
                        "group": resource.group,
                        "scope": "Namespaced" if resource.namespaced else "Cluster",
                        "names": {"kind": resource.kind, "plural": resource.plural},
                        "versions": [version],
                    },
                }
            )
            wait_until(lambda path=resource.path: self.request("GET", path).ok, resource.name)

    def grant(self, write=True):
        """Apply the shipped roles, and give back a token of their service account."""
        self.apply(RBAC / "read.yaml")
        if write:
            self.apply(
                *({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": n}} for n in SCHEDULER_NAMESPACES)
            )
            self.apply(*sorted(RBAC.glob("write-*.yaml")))
        token = self.token()
        wait_until(lambda: self.request("GET", "/api/v1/nodes", token).ok, "the roles to count")
        return token

    def token(self, account="weighbridge", namespace="weighbridge"):
        path = f"{path_of('v1', 'serviceaccounts', namespace, account)}/token"
        return self.call("POST", path, json={"spec": {"expirationSeconds": 3600}})["status"]["token"]

    def revoke(self, token, account="weighbridge", namespace="weighbridge"):
        """Void all the account's tokens. The server remembers a good one for ten seconds, which this waits out."""
        self.delete(path_of("v1", "serviceaccounts", namespace, account))
        self.apply(
            {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": account, "namespace": namespace}}
        )
        wait_until(lambda: self.request("GET", "/api", token).status_code == 401, "the token to be refused")

    def connection(self, token=None):
        return Connection.from_token(self.url, self.ca, token or self.admin_token)

    def kubeconfig(self, token=None, context="test"):
        """The path of a new kubeconfig."""
        path = self.folder / f"kubeconfig-{secrets.token_hex(4)}"
        content = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": context,
            "contexts": [{"name": context, "context": {"cluster": "test", "user": "test"}}],
            "clusters": [{"name": "test", "cluster": {"server": self.url, "certificate-authority": str(self.ca_file)}}],
            "users": [{"name": "test", "user": {"token": token or self.admin_token}}],
        }
        path.write_text(json.dumps(content))
        return path

    def kube_scheduler(self, config):
        """A context in which a real kube-scheduler runs on this config text. Only its kubeconfig is ours."""
        written = yaml.safe_load(config)
        connection = (written.get("clientConnection") or {}) | {"kubeconfig": str(self.kubeconfig())}
        ours = {"clientConnection": connection, "leaderElection": {"leaderElect": False}}
        path = self.folder / "kube-scheduler.json"
        path.write_text(json.dumps(written | ours))
        return self._running("kube-scheduler", f"--config={path}", "--secure-port=0")

    def kube_controller_manager(self, flags):
        """A context in which a real kube-controller-manager runs with these flags, given without their dashes."""
        ours = {"kubeconfig": self.kubeconfig(), "leader-elect": "false", "secure-port": 0}
        return self._running("kube-controller-manager", *(f"--{key}={value}" for key, value in (flags | ours).items()))

    def _apply(self, manifest):
        path = self.path(manifest)
        options = {
            "data": json.dumps(manifest, default=str),
            "params": {"fieldManager": "tests", "force": "true", "fieldValidation": "Strict"},
            "headers": {"Content-Type": "application/apply-patch+yaml"},
        }
        applied = self.call("PATCH", path, **options)
        if manifest.get("status") and len(self._resources(manifest["apiVersion"], manifest["kind"])) > 1:
            return self.patch(f"{path}/status", json.loads(json.dumps({"status": manifest["status"]}, default=str)))
        return applied

    def _resources(self, version, kind):
        """The kind's resource, then its status if it has one."""

        def discover():
            listed = self.request("GET", f"/{'apis' if '/' in version else 'api'}/{version}")
            resources = listed.json()["resources"] if listed.ok else []
            own = [
                resource
                for resource in resources
                if resource["kind"] == kind and resource["name"].partition("/")[2] in ("", "status")
            ]
            return sorted(own, key=lambda resource: resource["name"])

        if (version, kind) not in self._served:
            self._served[version, kind] = wait_until(discover, f"{version} {kind} to be served", 10)
        return self._served[version, kind]

    @contextmanager
    def _running(self, name, *arguments):
        with (self.folder / f"{name}.log").open("a") as log:
            process = subprocess.Popen([program(name), *arguments], stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        try:
            yield process
        finally:
            process.kill()
            process.wait()
