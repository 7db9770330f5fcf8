"""The terminal: plain output on stdout, progress on stderr."""

from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console

from hpvscope.progress import Progress

# Markup is off because ids, values and paths come from users' files.
console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
error_console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


def printable(text: str) -> str:
    """Control characters in a user's file must not drive the terminal."""
    return "".join(character if character.isprintable() else " " for character in text)


@contextmanager
def progress_bars() -> Iterator[Progress]:
    """One bar a step, with the time left. In a log, a line for each tenth instead."""
    from rich import progress as rich

    columns = (
        rich.TextColumn("{task.description}", markup=False),
        rich.BarColumn(),
        rich.TaskProgressColumn(),
        rich.TimeRemainingColumn(elapsed_when_finished=True),
    )
    live = error_console.is_terminal
    # Slides finish minutes apart, so the estimate looks back far.
    with rich.Progress(*columns, console=error_console, disable=not live, speed_estimate_period=3600) as bars:
        tasks: dict[str, rich.Task] = {}

        def report(step: str, done: float, total: float) -> None:
            is_new = step not in tasks
            if is_new:
                bars.add_task(step, total=total)
                tasks[step] = bars.tasks[-1]
            task = tasks[step]
            tenth = task.percentage // 10
            bars.update(task.id, completed=done, total=total)
            if not live and (is_new or task.percentage // 10 > tenth):
                left = f", about {task.time_remaining:.0f} s left" if task.time_remaining else ""
                error_console.print(f"{step}: {task.percentage:.0f}%{left}")

        yield report
