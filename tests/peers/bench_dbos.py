"""Times DBOS workflows of one step, 64 at a time. Arguments: a URL, a database, and how many."""

import http.client
import json
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from time import perf_counter
from urllib.parse import urlsplit

from dbos import DBOS

url, database, count = urlsplit(sys.argv[1]), sys.argv[2], int(sys.argv[3])
PARAMS = {"name": "write", "arguments": {"size": 200, "delay_ms": 0}}
BODY = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": PARAMS}).encode()
local = threading.local()

database = database.replace("postgres://", "postgresql://")
DBOS(config={"name": "bench", "system_database_url": database, "log_level": "WARNING"})


@DBOS.step()
def write():
    # The lightest client that Python has, so that the figure is DBOS's own.
    if not hasattr(local, "connection"):
        local.connection = http.client.HTTPConnection(url.netloc)
    local.connection.request("POST", url.path, BODY, {"content-type": "application/json"})
    return local.connection.getresponse().read().decode()


@DBOS.workflow()
def workflow():
    return len(write())


def timed(_):
    began = perf_counter()
    workflow()
    return perf_counter() - began


DBOS.launch()
with ThreadPoolExecutor(64) as pool:
    list(pool.map(timed, range(128)))
    start = perf_counter()
    times = list(pool.map(timed, range(count)))
    print(json.dumps([perf_counter() - start, times]))
DBOS.destroy()
