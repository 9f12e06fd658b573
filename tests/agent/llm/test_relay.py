import threading
from concurrent.futures import ThreadPoolExecutor

from svbrd.agent.llm.client import Client
from svbrd.agent.llm.server import find_server
from svbrd.prompts.replies import Hypotheses, Opinion
from tests.support.relay import AFRESH, Relay, close, next_request, send_reply


def test_a_responder_sees_what_is_new_and_its_reply_reaches_the_client(tmp_path):
    setting = "\n".join(f"line {number}" for number in range(20))
    with Relay(tmp_path) as relay, ThreadPoolExecutor() as pool:
        threading.Thread(target=relay.serve_forever, args=(0.01,), daemon=True).start()
        client = Client("first", find_server(relay.url))

        def relayed(prompt, schema, queue):
            answer = pool.submit(client.send, prompt, schema)
            shown = next_request(tmp_path / queue, 10)
            send_reply(tmp_path / queue, f"an answer to {len(prompt)}")
            assert answer.result(10).reply == f"an answer to {len(prompt)}"
            return shown

        assert relayed(setting, Hypotheses, "first") == setting
        assert relayed("a question", Opinion, AFRESH) == "a question"
        grown = relayed(f"{setting}\na result", Hypotheses, "first")
        assert grown == "[20 lines as in the last request]\na result"
        relay.shutdown()
    assert "No request yet" in next_request(tmp_path / "first", 0)
    close(tmp_path / "first")
    assert "CLOSED" in next_request(tmp_path / "first", 10)
