"""Running the app in process, and reading the panels that it sends to the browser."""

import json

from streamlit.testing.v1 import AppTest
from streamlit.util import calc_hash

from hpvscope_dashboard import app


def open_page(folder, monkeypatch, page, **link):
    monkeypatch.setenv("HPVSCOPE_STUDY", str(folder))
    test = AppTest.from_file(app.__file__, default_timeout=120)
    test._page_hash = calc_hash(page)  # switch_page knows only pages that are files
    test.query_params.update(link)
    return rerun(test)


def rerun(element):
    test = element.run()
    assert not test.exception, "\n".join([*test.exception[0].stack_trace, test.exception[0].value])
    return test


def _components(test):
    def refuse(constant):
        raise AssertionError(f"{constant} is not JSON, and the browser would draw nothing")

    protos = [element.proto for element in test.get("bidi_component")]
    return [json.loads(proto.json or proto.mixed.json, parse_constant=refuse) for proto in protos]


def masthead(test):
    return next(data for data in _components(test) if "parts" in data)


def panels(test):
    return {data["title"]: data for data in _components(test) if "formats" in data}


def messages(test):
    """The text of every notice on the page, with Markdown's escapes taken out."""
    shown = " ".join(f"{box.proto.title} {box.value}" for box in (*test.info, *test.warning))
    return shown.replace("\\", "").replace("\u2060", "")
