from packhost_sdk.testing import FakeHost, text

from app import Input, Output, greet


def test_the_greeting_is_posted() -> None:
    host = FakeHost().on_tool("chat", "post_message", text("sent"))
    assert greet(host.context(), Input("Ada", "#hello")) == Output("Hello, Ada!")
    assert host.calls[0].arguments == {"channel": "#hello", "text": "Hello, Ada!"}
