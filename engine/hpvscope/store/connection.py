"""Short-lived, locked-down connections to a results file."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import duckdb

from hpvscope.errors import InputError
from hpvscope.store.schema import literal

OFFLINE: dict[str, str | bool | int | float | list[str]] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
}


@contextmanager
def reading(results: Path) -> Iterator[duckdb.DuckDBPyConnection]:
    """A read-only connection that can reach no other file."""
    if not results.is_file():
        raise InputError(f"{results.parent} has no results yet. Make them with: hpvscope run {results.parent}")
    # Attached from a fresh database: connecting by path returns the old file while any reader still holds it.
    with duckdb.connect(config=OFFLINE) as connection:
        try:
            connection.execute(f"ATTACH {literal(results)} AS results (READ_ONLY); USE results")
        except duckdb.Error as error:
            raise InputError(
                f"{results} cannot be opened: {error}\nClose any program that has it open for writing. "
                "If it is damaged, delete it: `hpvscope run` rebuilds it."
            ) from error
        connection.execute("SET enable_external_access = false; SET lock_configuration = true")
        yield connection
