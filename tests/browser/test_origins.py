import http.client
from urllib.parse import urlsplit

from browser.page_driver import run_server
from ports import find_free_port


def test_websocket_rejects_other_origin(home):
    def get_handshake_status(origin):
        headers = {"Upgrade": "websocket", "Connection": "Upgrade", "Origin": origin}
        headers |= {"Sec-WebSocket-Version": "13", "Sec-WebSocket-Key": "A" * 22 + "=="}
        connection = http.client.HTTPConnection(urlsplit(base_url).netloc)
        try:
            connection.request("GET", "/_stcore/stream", headers=headers)
            return connection.getresponse().status
        finally:
            connection.close()

    with run_server(home) as base_url:
        assert (get_handshake_status(base_url), get_handshake_status(f"http://127.0.0.1:{find_free_port()}")) == (
            101,
            403,
        )
