"""What fits on a picture of a given width. Lengths are in pixels, 100 to the inch, and sizes of text in points."""

from collections.abc import Sequence
from dataclasses import dataclass

from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

from stream_sim.visualization.layers import short_names

PX_PER_INCH = 100
PX_PER_PT = PX_PER_INCH / 72
PAPER_PX, MARGIN_PX = 740, 24  # the first is about the width of a page of two columns
_HINTING = 1.06  # text that is fitted to pixels may be this much wider
_MOST_LETTERS, _LEAST_LETTERS = 40, 10


@dataclass(frozen=True)
class Line:
    text: str
    size_pt: float
    is_bold: bool
    y_px: float  # of its middle


@dataclass(frozen=True)
class Paper:
    """A narrow one is for print: it has slim margins, and the smallest text that publishers take."""

    width_px: float

    @property
    def is_narrow(self) -> bool:
        return self.width_px < PAPER_PX

    @property
    def margin_px(self) -> float:
        return 6 if self.is_narrow else MARGIN_PX

    @property
    def room_px(self) -> float:
        return self.width_px - 2 * self.margin_px

    @property
    def font_pt(self) -> float:
        return 7 if self.is_narrow else 8

    @property
    def row_px(self) -> float:
        """Of a line of a note or a legend."""
        return 13 if self.is_narrow else 17

    def text_px(self, text: str, size_pt: float | None = None, is_bold: bool = False) -> float:
        font = FontProperties(size=size_pt or self.font_pt, weight="bold" if is_bold else "normal")
        return _HINTING * PX_PER_PT * text_to_path.get_text_width_height_descent(text, font, ismath=False)[0]

    def heading(self, title: str, subtitle: str) -> list[Line]:
        """A long title shrinks a little, and then wraps."""
        largest_pt, subtitle_pt, spacing = (10, 7, 1.4) if self.is_narrow else (13, 9.5, 1.5)
        title_pt = max(min(largest_pt, int(self.room_px / self.text_px(title, 1, True))), self.font_pt + 1)
        lines, top = [], 0.75 * self.margin_px
        for text, size_pt, is_bold in ((title, title_pt, True), (subtitle, subtitle_pt, False)):
            for line in self.wrapped(text, size_pt, is_bold):
                lines.append(Line(line, size_pt, is_bold, top + spacing * size_pt * PX_PER_PT / 2))
                top += spacing * size_pt * PX_PER_PT
        return lines

    def wrapped(self, text: str, size_pt: float | None = None, is_bold: bool = False) -> list[str]:
        """It breaks between figures if it can, or else between words, or else letters."""

        def lines_of(text: str, gaps: Sequence[str]) -> list[str]:
            if not gaps or self.text_px(text, size_pt, is_bold) <= self.room_px:
                return [text]
            lines: list[str] = []
            for piece in text.split(gaps[0]) if gaps[0] else text:
                if lines and self.text_px(longer := lines[-1] + gaps[0] + piece, size_pt, is_bold) <= self.room_px:
                    lines[-1] = longer
                else:
                    lines += lines_of(piece, gaps[1:])
            return lines

        return lines_of(text, ("  ·  ", " ", ""))

    def fitted(
        self, names: Sequence[str], room_px: float, shown: Sequence[int] | None = None, is_bold: bool = False
    ) -> list[str]:
        """The labels of the names that are shown: as long as fits, and each unlike that of any other name."""
        most = _MOST_LETTERS
        while True:
            labels = short_names(names, most)
            labels = labels if shown is None else [labels[index] for index in shown]
            widths = [(self.text_px(label, is_bold=is_bold), len(label)) for label in labels]
            fitting = [int(letters * room_px / width_px) for width_px, letters in widths if width_px > room_px]
            if not fitting or most == _LEAST_LETTERS:
                return labels
            most = max(min(most - 1, max(fitting)), _LEAST_LETTERS)
