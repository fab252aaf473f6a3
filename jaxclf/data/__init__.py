"""Users' tables on the host: their columns, their labels and their independent cases."""

from .cases import Cases, with_note
from .cells import (
    MOST_COLUMNS,
    Cells,
    Factor,
    array_row,
    as_number,
    listed,
    require_columns,
    respelled,
    tidy,
    unquoted,
)
from .copies import first_members, numbered
from .frames import as_vector
from .schema import Schema, Table
from .table import Data
