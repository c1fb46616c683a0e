import os
import uuid

import pyarrow as pa
import pytest

os.environ["AWS_EC2_METADATA_DISABLED"] = "true"


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    """In a parallel run, one process takes all the tests that share the Spark session, and each file stays together."""
    for item in items if config.pluginmanager.hasplugin("xdist") else ():
        item.add_marker(pytest.mark.xdist_group("spark" if item.path.parent.name == "spark" else str(item.path)))


@pytest.fixture
def threads():
    """Sets how many threads, and so partitions, the local engine has."""
    before = pa.cpu_count()
    yield pa.set_cpu_count
    pa.set_cpu_count(before)


@pytest.fixture(scope="session")
def s3_endpoint():
    from moto.server import ThreadedMotoServer

    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    yield "{}:{}".format(*server.get_host_and_port())
    server.stop()


@pytest.fixture
def s3(s3_endpoint):
    """Gives the URI of a path in a new bucket. It carries the endpoint, and a secret that must never be shown."""
    from pyarrow.fs import S3FileSystem

    bucket, place = uuid.uuid4().hex, {"endpoint_override": s3_endpoint, "scheme": "http", "region": "us-east-1"}
    S3FileSystem(access_key="dummy", secret_key="hunter22", allow_bucket_creation=True, **place).create_dir(bucket)
    query = "&".join(f"{key}={value}" for key, value in place.items())
    return lambda path, scheme="s3": f"{scheme}://dummy:hunter22@{bucket}/{path}?{query}"
