"""Counts words on an executor, and shows that driver and executor both have the Secret and the ConfigMap."""

import socket
import sys
import time
from operator import add
from pathlib import Path

from pyspark import SparkContext


def whoami() -> str:
    return f"{socket.gethostname()} as {Path('/credentials/user').read_text()}"


spark = SparkContext()
for signal_file in sys.argv[1:]:
    while not Path(signal_file).exists():
        time.sleep(0.2)

words = spark.textFile("file:///job/text.txt", 1).flatMap(str.split)
counts = words.map(lambda word: (word, 1)).reduceByKey(add)
commonest = counts.takeOrdered(3, key=lambda entry: (-entry[1], entry[0]))
executor = spark.parallelize([0], 1).map(lambda _: whoami()).first()
spark.stop()

print("RESULT the commonest words are", ", ".join(f"{word} ({count})" for word, count in commonest))
print("RESULT driver", whoami())
print("RESULT executor", executor)
