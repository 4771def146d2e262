"""The engines that must agree with the embedded one. Spark Connect is reached by a client process that has no JVM."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor

import pytest

from tests.contract import client
from tests.servers import connect_server


@pytest.fixture(scope="package")
def server(tmp_path_factory, mount):
    conf = {f"spark.hadoop.fs.viewfs.mounttable.{name}.link./data": mount.as_uri() for name in ("test", "default")}
    conf["spark.driver.maxResultSize"] = "64m"
    with connect_server(tmp_path_factory.mktemp("connect"), **conf) as url:
        yield url


def through_connect(url, persists):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), client.connect, (url, persists)) as process:
        yield lambda function, *arguments, **keywords: process.submit(
            client.call, function, arguments, keywords
        ).result()


@pytest.fixture(scope="package", params=["classic", "connect"])
def on_spark(request):
    """Calls a function of `client` with a session as its first argument."""
    if request.param == "classic":
        spark = request.getfixturevalue("spark")
        yield lambda function, *arguments, **keywords: function(spark, *arguments, **keywords)
    else:
        yield from through_connect(request.getfixturevalue("server"), persists=True)


@pytest.fixture
def without_persist(server):
    """The same, with a client that is refused `persist`, as a serverless platform's is."""
    yield from through_connect(server, persists=False)
