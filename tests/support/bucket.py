"""An S3 bucket in a MinIO pod, which pods reach through a Service and tests through kubectl."""

import contextlib
import json
import re
import secrets
import tempfile
from pathlib import Path

from support import images, wait
from support.paths import ROOT


class Bucket:
    """Wherever a method takes a key, the object's s3:// URL will do too."""

    name = "reports"
    url = f"s3://{name}"
    region = "us-east-1"

    def __init__(self, cluster, namespace, scratch):
        self._cluster = cluster
        self._scratch = scratch
        self.namespace = namespace
        self.endpoint = f"http://minio.{namespace}.svc:9000"  # as pods see it
        self.access_key = "podprof"
        self.secret_key = secrets.token_hex(16)
        self._user_keys = (self.access_key, self.secret_key)

    def add_user(self):
        """Gives later Secrets the keys of a new user. Returns the last access key and the new."""
        last, self._user_keys = self._user_keys[0], (secrets.token_hex(8), secrets.token_hex(16))
        self.mc("admin", "user", "add", "store", *self._user_keys)
        self.mc("admin", "policy", "attach", "store", "readwrite", "--user", self._user_keys[0])
        return last, self._user_keys[0]

    def secret(self, name):
        """A Secret with the keys, as the chart's storage.existingSecret wants it."""
        keys = dict(
            zip(("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"), self._user_keys, strict=True)
        )
        return {
            "apiVersion": "v1",
            "kind": "Secret",
            "metadata": {"name": name},
            "stringData": keys,
        }

    def list(self, prefix=""):
        """The whole keys that start with `prefix`, sorted."""
        lines = self.mc("ls", "--recursive", "--json", self._path("")).stdout.splitlines()
        keys = (json.loads(line)["key"] for line in lines)
        return sorted(key for key in keys if key.startswith(self._key(prefix)))

    def unfinished_uploads(self):
        return self.mc("ls", "--incomplete", "--recursive", self._path("")).stdout.splitlines()

    def read(self, key):
        return self.mc("cat", self._path(key), text=False).stdout

    def write(self, key, content):
        self.mc("pipe", self._path(key), input=content, text=False)

    def download(self, prefix, folder):
        """Copies the objects under the folder `prefix` into `folder`, and returns its Path."""
        self.mc("cp", "--recursive", self._path(prefix).rstrip("/") + "/", f"{folder}/")
        return Path(folder)

    def mc(self, *args, **options):
        """Runs MinIO's client, to which this server is `store`."""
        log = self._scratch / "forward.log"
        forward = ["kubectl", "-n", self.namespace, "port-forward", "pod/minio", ":9000"]
        # A forward of its own for each call, because one reset connection ends a forward.
        with log.open("w") as sink, self._cluster.background(*forward, stdout=sink):
            address = wait.until(
                lambda: re.search(r"from (127\.0\.0\.1:\d+) ", log.read_text()),
                "a port forward to MinIO",
                interval=0.02,
            )[1]
            alias = f"MC_HOST_store=http://{self.access_key}:{self.secret_key}@{address}"
            client = ["env", alias, "mc", "--quiet", "--config-dir", self._scratch]
            return self._cluster.run(*client, *args, **options)

    def _key(self, key):
        return key.removeprefix(self.url).lstrip("/")

    def _path(self, key):
        return f"store/{self.name}/{self._key(key)}"


@contextlib.contextmanager
def deploy(cluster):
    """Yields an empty Bucket, and removes its server afterwards."""
    image = images.minio()
    manifest = (ROOT / "tests/cluster/minio.yaml").read_text()
    manifest = manifest.replace(image.tag, cluster.load_image(image))
    with cluster.namespace("minio") as namespace, tempfile.TemporaryDirectory() as scratch:
        bucket = Bucket(cluster, namespace, Path(scratch))
        cluster.apply(bucket.secret("minio"), manifest, namespace=namespace)
        cluster.wait("pod", "minio", "Ready", namespace=namespace)
        bucket.mc("mb", f"store/{bucket.name}")
        yield bucket
