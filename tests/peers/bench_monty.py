"""Times fresh Monty sandboxes that each make one call. Arguments: a URL, and how many."""

import http.client
import json
import sys
from time import perf_counter
from urllib.parse import urlsplit

from pydantic_monty import Monty

url, count = urlsplit(sys.argv[1]), int(sys.argv[2])
connection = http.client.HTTPConnection(url.netloc)


def read(arguments):
    request = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "read", "arguments": arguments}}
    connection.request("POST", url.path, json.dumps(request).encode())
    return json.load(connection.getresponse())["result"]["content"][0]["text"]


def timed(pool, number):
    began = perf_counter()
    with pool.checkout() as box:
        output = box.feed_run(f"len(read({{'size': 200}})) + {number}", external_lookup={"read": read})
    assert output == 200 + number
    return perf_counter() - began


with Monty() as pool:
    for number in range(50):
        timed(pool, number)
    start = perf_counter()
    times = [timed(pool, number) for number in range(count)]
    print(json.dumps([perf_counter() - start, times]))
