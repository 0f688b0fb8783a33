"""A throwaway schema registry on loopback: Apicurio's, through its Confluent interface."""

import contextlib
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from tools.broker import HOST, JAVA, fetch, free_port, launch

NAME = "apicurio-registry-app-2.3.1.Final"
ARTIFACT = "io.apicurio:apicurio-registry-app:2.3.1.Final:tar.gz:all"
STARTED = "Listening on"


@contextlib.contextmanager
def schema_registry() -> Iterator[str]:
    """Run one for the length of a `with` block, and give its URL."""
    jars = fetch(NAME, "dependency:copy", f"-Dartifact={ARTIFACT}")
    jar = jars / "unpacked" / f"{NAME}-runner.jar"
    if not jar.exists():
        shutil.unpack_archive(jars / f"{NAME}-all.tar.gz", jars / "partial")
        (jars / "partial").rename(jar.parent)
    port = free_port()
    where = [f"-Dquarkus.http.host={HOST}", f"-Dquarkus.http.port={port}"]
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "registry.log")
        with launch([*JAVA, *where, "-jar", str(jar)], log, STARTED) as process:
            try:
                yield f"http://{HOST}:{port}/apis/ccompat/v6"
            finally:
                process.kill()
