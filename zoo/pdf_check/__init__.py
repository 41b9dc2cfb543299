"""A PDF checked as a PDF: by what it draws, and by what earlier saves of it drew."""

from .detector import PdfCheck, check_pdf

__all__ = ["PdfCheck", "check_pdf"]
