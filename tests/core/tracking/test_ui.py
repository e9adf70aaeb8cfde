import signal
import socket
import urllib.error
import urllib.request
from urllib.parse import urlsplit

import psutil
import pytest

from bench_core.tracking import Tracker
from tests.core.reporting.synthetic_results import make_result
from tests.core.servers import is_listening


@pytest.mark.slow
@pytest.mark.parametrize(
    ("signal_number", "status"), [(signal.SIGINT, 0), (signal.SIGTERM, 0), (signal.SIGKILL, -9)]
)
def test_ui_serves_on_loopback_and_ends_with_its_command(
    workspace, start_ui, signal_number, status
):
    Tracker(workspace).log_result(make_result(takes=1))
    with start_ui(workspace) as (process, link):
        port = urlsplit(link).port
        assert link.startswith(f"http://127.0.0.1:{port}/#/experiments/1/runs?")
        assert urllib.request.urlopen(link).status == 200
        assert process.stdout.readline().split() == ["gestures", "|", "halves", link]
        # MLflow's protection against DNS rebinding covers the added page too.
        request = urllib.request.Request(
            f"http://127.0.0.1:{port}/report", headers={"Host": "a.test"}
        )
        with pytest.raises(urllib.error.HTTPError, match="403"):
            urllib.request.urlopen(request)
        assert not psutil.Process(process.pid).children()
        process.send_signal(signal_number)
        assert process.wait(timeout=30) == status
    assert not is_listening(port)


def test_port_in_use_is_refused(cli):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        output = cli("ui", "--port", listener.getsockname()[1])
    assert output.status == 2
    assert "is in use" in output.err
