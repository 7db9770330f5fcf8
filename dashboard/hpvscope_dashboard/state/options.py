"""Everything that the user has chosen, as names and lists of text. The link and a saved view are copies of it."""

from collections.abc import Container, Iterable, Mapping, Sequence
from urllib.parse import urlencode

import streamlit as st

from hpvscope.conditions import PRESENT, Condition
from hpvscope.errors import InputError
from hpvscope.variables import Catalog

Options = dict[str, tuple[str, ...]]

IDS = "ids"
WHERE = "where"
WITHHELD = "withheld"  # in a link: the view named patients, and the link does not
_NOT_OURS = ("token", IDS)


def everything() -> Options:
    """The session's options, which start as those of the link that opened it."""
    if "options" not in st.session_state:
        params = st.query_params
        st.session_state["options"] = {name: tuple(params.get_all(name)) for name in params if name not in _NOT_OURS}
    options: Options = st.session_state["options"]
    return options


def many(name: str) -> tuple[str, ...]:
    return tuple(value for value in everything().get(name, ()) if value)


def one(name: str, default: str = "") -> str:
    return next(iter(many(name)), default)


def chosen(name: str) -> bool:
    return name in everything()


def put(name: str, values: str | Iterable[str]) -> None:
    # One empty value stands for "none of them", which a link could not otherwise tell from "the default".
    everything()[name] = (values,) if isinstance(values, str) else tuple(values) or ("",)


def forget(*names: str) -> None:
    for name in names:
        everything().pop(name, None)


def replace(options: Mapping[str, Sequence[str]]) -> None:
    st.session_state["options"] = {name: tuple(values) for name, values in options.items()}


def add_filters(*conditions: Condition) -> None:
    """A new filter takes the place of those on the same variable."""
    names = {condition.name for condition in conditions}
    kept = [test for test in many(WHERE) if (old := parsed(test)) is None or old.name not in names]
    put(WHERE, [*kept, *map(str, conditions)])


def remove_filter(test: str) -> None:
    put(WHERE, [kept for kept in many(WHERE) if kept != test])


def parsed(test: str) -> Condition | None:
    try:
        return Condition.parse(test)
    except InputError:
        return None


def link_query(options: Options, variables: Catalog, identifying: Container[str]) -> str:
    """The options as a query string, less whatever could name a patient."""
    where = [test for test in options.get(WHERE, ()) if test]
    public = [test for test in where if not _names_patients(test, variables, identifying)]
    shared = {**options, WHERE: tuple(public), IDS: ()}
    if any(options.get(IDS, ())) or public != where:
        shared[WITHHELD] = ("patients",)
    return urlencode(shared, doseq=True, safe=",")


def _names_patients(test: str, variables: Catalog, identifying: Container[str]) -> bool:
    """An exact number may be a record number. A test that cannot be read is kept back too."""
    condition = parsed(test)
    if condition is None:
        return True
    if condition.values == (PRESENT,):
        return False
    try:
        variable = variables.find(condition.name)
    except InputError:
        return True
    return variable.name in identifying or (variable.kind == "number" and condition.operator in ("=", "!="))
