"""A client for a dashboard that a test has started."""

import json
import re
import socket
import urllib.error
import urllib.request
from http.cookiejar import CookieJar


class Dashboard:
    def __init__(self, process):
        said = process.stderr.readline()
        assert "the dashboard is at" in said, said
        self.url = re.search(r"http\S+", said)[0]
        handlers = urllib.request.ProxyHandler({}), urllib.request.HTTPCookieProcessor(CookieJar())
        self._opener = urllib.request.build_opener(*handlers)

    def get(self, path, status=200, method="GET", **headers):
        try:
            answer = self._opener.open(urllib.request.Request(self.url + path, None, headers, method=method))
        except urllib.error.HTTPError as error:
            answer = error
        with answer:
            text = answer.read().decode()
        assert answer.status == status, text
        return text

    def json(self, path, **headers):
        return json.loads(self.get(f"/api{path}", **headers))

    @classmethod
    def behind_a_proxy(cls, clfarm, name):
        """It listens on this machine alone, and is asked there."""
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        dashboard = cls(clfarm.start("web", "--port", port, "--web-url", f"https://{name}"))
        dashboard.url = f"http://127.0.0.1:{port}"
        return dashboard
