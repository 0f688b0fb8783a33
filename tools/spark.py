"""A Spark cluster on this machine, with each executor in a process of its own."""

import os
import sys

from pyspark.sql import SparkSession

HOST = "127.0.0.1"


def local_cluster(executors):
    os.environ.update(SPARK_LOCAL_IP=HOST, SPARK_LOCAL_HOSTNAME=HOST, PYSPARK_PYTHON=sys.executable)
    settings = {
        "spark.master": f"local-cluster[{executors},1,1024]",
        "spark.driver.host": HOST,
        "spark.driver.bindAddress": HOST,
        "spark.master.rest.enabled": "false",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.sql.shuffle.partitions": "4",
    }
    return SparkSession.builder.config(map=settings).getOrCreate()
