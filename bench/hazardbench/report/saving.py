"""Figures as PNG and PDF files, and as a page's own copies."""

from base64 import b64encode
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from io import BytesIO
from pathlib import Path

import matplotlib as mpl
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

from hazardbench.outputs import OutputFolder
from hazardbench.report.mathematics import set_formulas
from hazardbench.report.style import paper_style


def save_figures(folder: OutputFolder, figures: Mapping[str, Figure]) -> list[str]:
    """Write both files under each stem, and return the page's copies in base64."""
    # Drawing holds the interpreter's lock, but compressing does not, and so goes on beside it.
    with paper_style(), ThreadPoolExecutor(1) as compressor:
        copies = []
        for stem, figure in figures.items():
            _lay_out(figure)
            copies.append(compressor.submit(_write_png, _pixels(figure), figure.dpi, folder.claim(f"{stem}.png")))
            pdf = BytesIO()  # matplotlib would hide a full disk behind an error of its own.
            figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})
            folder.claim(f"{stem}.pdf").write_bytes(pdf.getvalue())
    return [copy.result() for copy in copies]


def _lay_out(figure: Figure) -> None:
    """Once for both formats. While a figure has a layout engine, each save draws it twice."""
    set_formulas(figure)
    figure.set_dpi(mpl.rcParams["savefig.dpi"])
    FigureCanvasAgg(figure)  # Text is measured by the renderer that then draws it, which remembers the sizes.
    if engine := figure.get_layout_engine():
        engine.execute(figure)
        figure.set_layout_engine(None)


def _pixels(figure: Figure) -> Image.Image:
    canvas: FigureCanvasAgg = figure.canvas  # type: ignore[assignment]
    pixels, size = canvas.print_to_buffer()
    return Image.frombytes("RGB", size, pixels, "raw", "RGBX")


def _write_png(image: Image.Image, dpi: float, path: Path) -> str:
    """The copy is a palette image, a third of the size."""
    image.save(path, dpi=(dpi, dpi))
    small = BytesIO()
    image.quantize(method=Image.Quantize.MAXCOVERAGE).save(small, "PNG")
    return b64encode(small.getvalue()).decode()
