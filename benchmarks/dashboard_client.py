"""A signed-in client that uses Streamlit's WebSocket protocol directly, so that no CPU time goes to rendering."""

import time
from contextlib import ExitStack
from typing import Any

import httpx
from streamlit.proto.BackMsg_pb2 import BackMsg
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg
from streamlit.proto.WidgetStates_pb2 import WidgetState
from websockets.sync.client import connect
from websockets.typing import Origin, Subprotocol


class DashboardClient:
    """Each action returns the seconds from its request until the whole response has arrived."""

    def __init__(self, address: str, email: str, exit_stack: ExitStack) -> None:
        self._address, self._exit_stack = address, exit_stack
        self._http = exit_stack.enter_context(httpx.Client(follow_redirects=True, trust_env=False))
        self._http.get(f"{address}/_stcore/health")
        self._elements: list[tuple[str, Any, str]] = []
        self._page, self._query, self._redirect = "", "", ""
        self._connect()
        self.open_page("")
        self.click_button("Sign in")
        self._http.post(self._http.get(address + self._redirect).url, data={"sub": email})
        self._connect()

    def _connect(self) -> None:
        cookies = {cookie.name: cookie.value or "" for cookie in self._http.cookies.jar}
        socket = connect(
            self._address.replace("http", "ws", 1) + "/_stcore/stream",
            origin=Origin(self._address),
            subprotocols=[Subprotocol("streamlit"), Subprotocol(cookies["_streamlit_xsrf"])],
            additional_headers={"Cookie": "; ".join(f"{name}={value}" for name, value in cookies.items())},
            proxy=None,
            max_size=None,
            max_queue=None,
        )
        self._socket = self._exit_stack.enter_context(socket)

    def open_page(self, page: str, query: str = "") -> float:
        self._page, self._query = page, query
        return self._rerun_script([], "")

    def click_button(self, label: str, selection: tuple[str, str] | None = None) -> float:
        """`selection` is the label of a button group in the same form, and the option to select."""
        button, fragment = self._find_element("button", label)
        states = [WidgetState(id=button.id, trigger_value=True)]
        if selection:
            states.append(WidgetState(id=self._find_element("button_group", selection[0])[0].id))
            states[-1].string_array_value.data.append(selection[1])
        return self._rerun_script(states, fragment)

    def list_student_links(self) -> list[str]:
        return [
            element.query_string for kind, element, _ in self._elements if kind == "page_link" and element.query_string
        ]

    def expect_text(self, text: str) -> None:
        """Exit unless the page has `text`, so that a fast error is never timed as a response."""
        if not any(text in str(element) for _, element, _ in self._elements):
            raise SystemExit(f"The page '{self._page}' lacks '{text}': {self._elements[:10]}")

    def _find_element(self, element_type: str, label: str) -> tuple[Any, str]:
        return next(
            (element, fragment)
            for kind, element, fragment in self._elements
            if kind == element_type and element.label == label
        )

    def _rerun_script(self, states: list[WidgetState], fragment: str) -> float:
        request = BackMsg()
        rerun = request.rerun_script
        rerun.page_name, rerun.query_string, rerun.fragment_id = self._page, self._query, fragment
        rerun.widget_states.widgets.extend(states)
        self._elements, start_time = [], time.perf_counter()
        self._socket.send(request.SerializeToString())
        while True:
            message = ForwardMsg.FromString(self._socket.recv(timeout=120, decode=False))
            if kind := message.delta.new_element.WhichOneof("type"):
                self._elements.append((kind, getattr(message.delta.new_element, kind), message.delta.fragment_id))
            self._redirect = message.auth_redirect.url or self._redirect
            if message.HasField("script_finished") and message.script_finished != ForwardMsg.FINISHED_EARLY_FOR_RERUN:
                return time.perf_counter() - start_time
