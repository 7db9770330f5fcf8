"""Controls whose value is one of the session's options, so that it holds across pages and is in the link.

`name` is the option's name. Labels are ours; the labels of the things offered may be users' text.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import streamlit as st

from hpvscope_dashboard.state import options


def bound(name: str, value: object, store: Callable[[Any], None]) -> dict[str, Any]:
    """The arguments that make a widget show `value` and hand each change to `store`."""
    key = f"control_{name}"
    if key not in st.session_state or st.session_state[key] != value:
        st.session_state[key] = value
    return {"key": key, "on_change": lambda: store(st.session_state[key])}


def choice(
    label: str,
    name: str,
    offered: Mapping[str, str],
    default: str | None = None,
    resets: Sequence[str] = (),
    **look: Any,
) -> str:
    """One of `offered`. A change forgets the options in `resets`."""
    value = next(candidate for candidate in (options.one(name), default, *offered) if candidate in offered)

    def store(picked: str) -> None:
        options.put(name, picked)
        options.forget(*resets)

    st.selectbox(label, list(offered), format_func=offered.__getitem__, **bound(name, value, store), **look)
    return str(value)


def choices(
    label: str, name: str, offered: Mapping[str, str], default: Sequence[str] = (), **look: Any
) -> tuple[str, ...]:
    wanted = options.many(name) if options.chosen(name) else default
    values = [value for value in dict.fromkeys(wanted) if value in offered][: look.get("max_selections")]
    binding = bound(name, values, lambda picked: options.put(name, picked))
    st.multiselect(label, list(offered), format_func=offered.__getitem__, select_all=False, **binding, **look)
    return tuple(values)


def switch(label: str, name: str, default: bool = False, **look: Any) -> bool:
    value = options.one(name, "on" if default else "off") == "on"
    st.toggle(label, **bound(name, value, lambda on: options.put(name, "on" if on else "off")), **look)
    return value


def tabs(name: str, offered: Mapping[str, str]) -> str:
    """The open tab. Only it is computed, and controls that the tabs share are drawn once, below them."""
    value = options.one(name) if options.one(name) in offered else next(iter(offered))
    st.segmented_control(
        "Show",
        list(offered),
        format_func=offered.__getitem__,
        required=True,
        label_visibility="collapsed",
        **bound(name, value, lambda picked: options.put(name, picked)),
    )
    return value


def row() -> Any:
    """A line of controls, which wraps on a narrow screen."""
    return st.container(horizontal=True, vertical_alignment="bottom")
