"""oteltest's OTLP receiver on a loopback port. It prints the port, and then each request as JSON."""

import json
import logging
from http.server import HTTPServer

from google.protobuf.json_format import MessageToDict
from oteltest import sink


class Printer:
    def handle_trace(self, request, headers):
        print(json.dumps({"headers": headers, **MessageToDict(request)}), flush=True)


class OnLoopback(HTTPServer):
    def __init__(self, _address, handler):
        super().__init__(("127.0.0.1", 0), handler)
        print(self.server_port, flush=True)


sink.HTTPServer = OnLoopback
sink.HttpSink(Printer(), logging.getLogger()).run_server()
