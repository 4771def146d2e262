"""The engines that must agree with the embedded one. Spark Connect is reached by a client process that has no JVM."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor

import pytest

from tests.contract import client
from tests.servers import connect_server


@pytest.fixture(scope="package")
def server(tmp_path_factory, mount):
    conf = {"spark.driver.maxResultSize": "64m", "spark.hadoop.fs.viewfs.mounttable.test.link./data": mount.as_uri()}
    with connect_server(tmp_path_factory.mktemp("connect"), **conf) as url:
        yield url


@pytest.fixture(scope="package", params=["classic", "connect", "connect without persist"])
def on_spark(request):
    """Calls a function of `client` with a session as its first argument."""
    if request.param == "classic":
        spark = request.getfixturevalue("spark")
        yield lambda function, *arguments, **keywords: function(spark, *arguments, **keywords)
        return
    setup = (request.getfixturevalue("server"), "persist" not in request.param)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), client.connect, setup) as process:
        yield lambda function, *arguments, **keywords: process.submit(
            client.call, function, arguments, keywords
        ).result()
