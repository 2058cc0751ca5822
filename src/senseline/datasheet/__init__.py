"""Design documents, generated from the code that they describe.

Prose comes from docstrings, tables from signatures and stream layouts, and worked examples from running the
kernel.
"""

from senseline.datasheet.document import Document
from senseline.datasheet.exporting import describe_import, export
from senseline.datasheet.outline import describe
from senseline.datasheet.writing import check_name, save

__all__ = ["Document", "check_name", "describe", "describe_import", "export", "save"]
