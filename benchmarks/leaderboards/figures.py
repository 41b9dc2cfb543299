"""The figures of a paper, in PDF and PNG."""

import io
import itertools
import math
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import matplotlib
import pypdfium2
from matplotlib.figure import Figure
from PIL import Image

from ...datamodules.common.errors import FileError
from .curves import Plot, Style
from .gallery import Example, Picture

_STYLE: Any = {
    "font.family": ["STIXGeneral", "DejaVu Sans"],  # like a paper's Times, and far quicker to embed than DejaVu
    "font.size": 9,
    "text.parse_math": False,
    "pdf.fonttype": 42,  # publishers refuse the default, Type 3
    "axes.spines.top": False,
    "axes.spines.right": False,
}
_MARKERS = "osD^vP*X"
_PANELS_ACROSS, _MODELS_ACROSS = 3, 6
_CELL_INCHES, _TITLE_INCHES, _CAPTION_INCHES, _DPI = 1.5, 0.36, 0.2, 200


def _saved(figure: Figure) -> dict[str, bytes]:
    """The PNG is a picture of the PDF, which is quicker than drawing the figure twice."""
    figure.savefig(pdf := io.BytesIO(), format="pdf", dpi=_DPI, metadata={"CreationDate": None})
    with pypdfium2.PdfDocument(pdf.getvalue()) as document:
        picture = document[0].render(_DPI / 72).to_pil()
        picture.save(png := io.BytesIO(), "PNG", compress_level=2, dpi=(_DPI, _DPI))
    return {"pdf": pdf.getvalue(), "png": png.getvalue()}


def _panel(axes: Any, plot: Plot, styles: Mapping[str, Style]) -> Iterator[tuple[str, Any]]:
    for series in plot.series:
        number, colour, dashes = styles[series.model]
        look: dict[str, Any] = {"linestyle": (0, dashes) if dashes else "-", "marker": _MARKERS[number % len(_MARKERS)]}
        look |= {"markersize": 3.5, "linewidth": 1.2, "clip_on": False, "zorder": 3}  # a score of 0 lies on the axis
        yield series.model, axes.plot(series.across, series.up, color=colour, **look)[0]
        if bounded := [(x, s.low, s.high) for x, s in enumerate(series.scores) if s and s.low is not None]:
            axes.fill_between(
                *zip(*bounded, strict=True), color=colour, alpha=min(0.15, 0.9 / len(plot.series)), linewidth=0
            )
    axes.set(xlabel=plot.across, ylabel=plot.up, xticks=range(len(plot.steps)), xticklabels=plot.steps)
    axes.set_ylim(bottom=0)
    axes.grid(alpha=0.25)


@matplotlib.rc_context(_STYLE)
def robustness_figure(plots: Sequence[Plot], styles: Mapping[str, Style]) -> dict[str, bytes]:
    """A panel for each kind of degradation. Bands are 95% intervals."""
    across, down = min(len(plots), _PANELS_ACROSS), math.ceil(len(plots) / _PANELS_ACROSS)
    width, models = max(2.4 * across, 3.4), {series.model for plot in plots for series in plot.series}
    columns = max(int(width / (0.55 + 0.055 * max(map(len, models)))), 1)
    figure = Figure((width, 2.1 * down + 0.2 + 0.18 * math.ceil(len(models) / columns)), layout="constrained")
    lines: dict[str, Any] = {}
    for place, plot in enumerate(plots, 1):
        lines.update(_panel(figure.add_subplot(down, across, place), plot, styles))
    top = max(axes.get_ylim()[1] for axes in figure.axes)
    for axes in figure.axes:
        axes.set_ylim(top=top)
    figure.legend(list(lines.values()), list(lines), loc="outside lower center", ncols=columns, frameon=False)
    return _saved(figure)


def _thumbnail(picture: Picture) -> Image.Image:
    path, side = picture.close_up or picture.whole, round(_CELL_INCHES * _DPI)
    try:
        with Image.open(path, formats=["JPEG"]) as image:
            image.thumbnail((side, side))
            return image.convert("RGB")
    except OSError as error:
        raise FileError(path, "not a whole JPEG; run the benchmark again, or pass --no-examples") from error


@matplotlib.rc_context(_STYLE)
def examples_figure(examples: Sequence[Example]) -> dict[str, bytes]:
    """A row for each image, with image and truth first. Many models take several such blocks."""
    titles = {model: picture.title for one in examples for model, picture in one.maps.items()}
    blocks = list(itertools.batched(titles, _MODELS_ACROSS))
    pitch, shapes = _CELL_INCHES + 0.05, [_thumbnail(one.references[0]).size for one in examples]
    heights = [_CELL_INCHES * min(height / width, 1) for width, height in shapes]
    size = pitch * (2 + len(blocks[0])), len(blocks) * (_TITLE_INCHES + sum(heights) + _CAPTION_INCHES * len(heights))
    # One axes in inches holds everything, which draws several times faster than an axes for each picture.
    axes = (figure := Figure(size)).add_axes((0, 0, 1, 1), frameon=False, xticks=[], yticks=[])
    top = 0.0
    for models in blocks:
        top += _TITLE_INCHES
        for column, title in enumerate(["Image", "Truth", *map(titles.__getitem__, models)]):
            wrapped = textwrap.fill(title, 24, max_lines=2, placeholder="...")
            axes.text(pitch * (column + 0.5), top - 0.04, wrapped, ha="center", va="bottom")
        for example, (across, down), height in zip(examples, shapes, heights, strict=True):
            half = height * across / down / 2
            for column, picture in enumerate([*example.references, *map(example.maps.get, models)]):
                if picture:
                    middle = pitch * (column + 0.5)
                    extent = middle - half, middle + half, top + height, top
                    axes.imshow(_thumbnail(picture), extent=extent, interpolation="none", aspect="auto")
                    axes.text(middle, top + height + 0.03, picture.caption, ha="center", va="top", fontsize=8)
            top += height + _CAPTION_INCHES
    axes.set(xlim=(0, size[0]), ylim=(size[1], 0))
    return _saved(figure)
