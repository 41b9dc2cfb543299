"""Reading the manual's examples, and compiling the tables that it promises."""

import re
import shlex
import shutil
import subprocess

import pytest

needs_latex = pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")


def blocks(page):
    return re.findall(r"^```(\w+)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def commands(block):
    lines = (line.removeprefix("$ ") for line in block.replace("\\\n", "").splitlines())
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("forgeryzoo ")]


def compiled_text(site, folder):
    """The text of a paper that holds every table and figure of a site. Nothing may run into the margin."""
    import pypdfium2

    parts = [rf"\input{{{path}}}\clearpage" for path in sorted(site.rglob("*.tex"))]
    parts += [rf"\noindent\includegraphics[width=.9\linewidth]{{{path}}}\par" for path in sorted(site.rglob("*.pdf"))]
    head = r"\documentclass{article}\usepackage{booktabs,graphicx}\begin{document}"
    (folder / "paper.tex").write_text("\n".join([head, *parts, r"\end{document}"]))
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "-no-shell-escape", "paper.tex"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout[-2000:]
    assert not re.search(r"Overfull \\hbox \(\d\d", done.stdout)
    return " ".join(page.get_textpage().get_text_range() for page in pypdfium2.PdfDocument(folder / "paper.pdf"))
