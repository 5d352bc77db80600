"""Runs a query on the Spark Connect server whose URI is the first argument."""

import sys

from pyspark.sql import SparkSession

spark = SparkSession.builder.remote(sys.argv[1]).getOrCreate()
print(spark.range(10).selectExpr("sum(id)").collect()[0][0])
