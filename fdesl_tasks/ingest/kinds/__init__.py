"""What the cells of a file mean, for each kind of stream."""

from fdesl_tasks.config.inputs import Kind
from fdesl_tasks.ingest.kinds.base import FileReader
from fdesl_tasks.ingest.kinds.documents import DocumentReader
from fdesl_tasks.ingest.kinds.reviews import ReviewReader
from fdesl_tasks.ingest.kinds.rfid import RfidReader
from fdesl_tasks.ingest.kinds.table import TableReader

READERS: dict[Kind, type[FileReader]] = {
    "rfid": RfidReader,
    "reviews": ReviewReader,
    "table": TableReader,
    "documents": DocumentReader,
}
