"""The progress bar, on standard error."""

from contextlib import ExitStack
from typing import TYPE_CHECKING, Self

from stream_sim.support.units import format_energy

if TYPE_CHECKING:
    from stream_sim.search.objectives import Point


class ProgressBar:
    """It leaves nothing behind. Where standard error is no terminal, it shows only on request, as lines."""

    def __init__(self, is_wanted: bool | None, task: str, total: int | None = None) -> None:
        from rich.console import Console
        from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

        self._console = Console(stderr=True)
        self._is_shown = self._console.is_terminal if is_wanted is None else is_wanted
        self._in_lines = self._is_shown and not self._console.is_terminal
        columns = TextColumn(task), BarColumn(20), TimeElapsedColumn(), TextColumn("{task.description}")
        self._bar = Progress(*columns, console=self._console, transient=True, redirect_stdout=False)
        self._task = self._bar.add_task("", total=total)
        self._name, self._total, self._tenths = task, total or 1, -1
        self._exit = ExitStack()

    def __enter__(self) -> Self:
        from stream_sim.support.jit import on_compile

        if self._is_shown:
            self._exit.enter_context(on_compile(lambda: self.say("compiling, once")))
            if not self._in_lines:
                self._exit.enter_context(self._bar)
        return self

    def __exit__(self, *error: object) -> None:
        self._exit.close()

    def show_front(self, evaluations: int, front: "list[Point]") -> None:
        latency = min(point.figures.latency_cycles for point in front)
        energy = format_energy(min(point.figures.energy_pj for point in front))
        self.show(evaluations, f"{evaluations:,} plans, best {latency:,} cycles, {energy}")

    def show(self, done: int, text: str) -> None:
        self._bar.update(self._task, completed=done)
        tenths = 10 * done // self._total
        if tenths > self._tenths or not self._in_lines:
            self.say(text)
        self._tenths = tenths

    def say(self, text: str) -> None:
        if self._in_lines and text != self._bar.tasks[0].description:
            self._console.print(f"{self._name}: {text}", highlight=False)
        self._bar.update(self._task, description=text)
