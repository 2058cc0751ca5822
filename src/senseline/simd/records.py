"""Records of numbers that Python fills in and compiled code reads by name."""

from typing import Any, ClassVar

import numpy as np


class Record:
    """A subclass lists its fields as annotations: ``int``, ``float`` or a NumPy type.

    Compiled code receives an array of `dtype`, and annotates an element of it with the subclass.
    """

    dtype: ClassVar[np.dtype]

    def __init_subclass__(cls) -> None:
        cls.dtype = np.dtype(list(cls.__annotations__.items()), align=True)

    @classmethod
    def array(cls, **fields: Any) -> np.ndarray:
        """Return an array of one record. The fields that are not given are zero."""
        record = np.zeros(1, cls.dtype)
        for name, value in fields.items():
            record[name] = value
        return record
