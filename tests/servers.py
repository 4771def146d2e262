"""Real servers on loopback: Spark Connect, and S3."""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest

from tests.support import ROOT


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextmanager
def serving(command, port, folder, **environment):
    with (folder / "server.log").open("w") as log:
        server = psutil.Popen(list(map(str, command)), cwd=folder, env=os.environ | environment, stdout=log, stderr=log)
    try:
        for _ in range(1200):
            assert server.poll() is None, (folder / "server.log").read_text()[-3000:]
            with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                break
            time.sleep(0.1)
        yield
    finally:
        with suppress(psutil.NoSuchProcess):
            for process in [*server.children(recursive=True), server]:
                with suppress(psutil.NoSuchProcess):
                    process.kill()
        server.wait()


@contextmanager
def connect_server(folder, **conf):
    port = free_port()
    tools = Path(sys.executable).parent
    conf |= {"spark.connect.grpc.binding.address": "127.0.0.1", "spark.connect.grpc.binding.port": port}
    conf |= {"spark.driver.host": "127.0.0.1", "spark.ui.enabled": "false", "spark.driver.memory": "2g"}
    command = [
        tools / "spark-submit",
        "--master",
        "local[2]",
        *(f"--conf={key}={value}" for key, value in conf.items()),
    ]
    command += ["--class", "org.apache.spark.sql.connect.service.SparkConnectServer", "spark-internal"]
    environment = {
        "PATH": f"{tools}:{os.environ['PATH']}",
        "PYSPARK_PYTHON": sys.executable,
        "SPARK_LOCAL_IP": "127.0.0.1",
    }
    with serving(command, port, folder, PYTHONPATH=str(ROOT), **environment):
        yield f"sc://127.0.0.1:{port}"


@contextmanager
def s3_server(folder):
    """Gives the usual AWS settings for it. It has the bucket `data`."""
    tool("conda_tool minio minio-server")
    port = free_port()
    (folder / "store" / "data").mkdir(parents=True)
    command = [
        ROOT / ".tools/minio/bin/minio",
        "--config-dir",
        folder,
        "server",
        "--address",
        f"127.0.0.1:{port}",
        folder / "store",
    ]
    own = {
        "MINIO_ROOT_USER": "tester",
        "MINIO_ROOT_PASSWORD": "only-a-test",
        "MINIO_BROWSER": "off",
        "MINIO_UPDATE": "off",
    }
    with serving(command, port, folder, **own):
        time.sleep(2)
        yield {
            "AWS_ACCESS_KEY_ID": "tester",
            "AWS_SECRET_ACCESS_KEY": "only-a-test",
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
            "AWS_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
        }


def tool(call):
    """Calls a function of scripts/setup, which fetches something into .tools, once."""
    subprocess.run(["bash", "-c", f". scripts/setup && {call}"], cwd=ROOT, check=True)


@contextmanager
def hive_metastore(folder):
    """Gives the address of Hive's own metastore service, from the jars that come with PySpark."""
    import pyspark

    port = free_port()
    settings = {
        "javax.jdo.option.ConnectionURL": f"jdbc:derby:;databaseName={folder}/metastore;create=true",
        "hive.metastore.schema.verification": "false",
        "datanucleus.schema.autoCreateAll": "true",
        "hive.metastore.warehouse.dir": (folder / "warehouse").as_uri(),
    }
    write_site(folder / "hive-site.xml", settings)
    (folder / "Metastore.java").write_text(LOOPBACK_METASTORE)
    jars = Path(pyspark.__file__).parent / "jars"
    java = Path(os.environ["JAVA_HOME"], "bin", "java") if os.environ.get("JAVA_HOME") else "java"
    with serving([java, "-cp", f"{folder}:{jars}/*", "Metastore.java", port], port, folder):
        yield f"thrift://127.0.0.1:{port}"


def write_site(file, settings):
    lines = (f"<property><name>{name}</name><value>{value}</value></property>" for name, value in settings.items())
    file.write_text(f"<configuration>{''.join(lines)}</configuration>")


LOOPBACK_METASTORE = """
import java.net.InetSocketAddress;
import org.apache.hadoop.hive.conf.HiveConf;
import org.apache.hadoop.hive.metastore.*;
import org.apache.thrift.server.TThreadPoolServer;
import org.apache.thrift.transport.TServerSocket;

class Metastore {
    public static void main(String[] words) throws Exception {
        var conf = new HiveConf();
        var handler = RetryingHMSHandler.getProxy(conf, new HiveMetaStore.HMSHandler("test", conf, false), false);
        var socket = new TServerSocket(new InetSocketAddress("127.0.0.1", Integer.parseInt(words[0])));
        var processor = new TSetIpAddressProcessor<>(handler);
        new TThreadPoolServer(new TThreadPoolServer.Args(socket).processor(processor)).serve();
    }
}
"""
"""Hive 2's own launcher listens on every address, and has no setting for that."""


@contextmanager
def postgres():
    """Yield the settings that reach a new PostgreSQL. It will not run as root, so it may run as nobody."""
    initdb = max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None) or shutil.which("initdb")
    if initdb is None:
        pytest.skip("PostgreSQL is not installed")
    initdb = Path(initdb).resolve()
    as_user = ["setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups"] * (os.geteuid() == 0)
    port = free_port()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        folder.chmod(0o777)
        making = [initdb, "-D", "data", "-U", "tester", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync"]
        subprocess.run([*as_user, *making], cwd=folder, check=True, capture_output=True)
        server = [initdb.with_name("postgres"), "-D", "data", "-h", "127.0.0.1", "-p", port, "-k", ""]
        with serving([*as_user, *server], port, folder):
            ready = [initdb.with_name("pg_isready"), "-q", "-h", "127.0.0.1", "-p", str(port)]
            while subprocess.run(ready, check=False).returncode == 1:
                time.sleep(0.1)
            yield {"host": "127.0.0.1", "port": port, "user": "tester", "dbname": "postgres"}
