"""Keeps apart runs whose logs begin with the very same lines, as ones with no wall time can."""

from heapwatch_producers.live.files.log_file import LogFile
from heapwatch_schemas.envelope import stable_id

# Files that agree this far are copies of one another.
_COPY_BYTES = 8 << 10
_SEGMENTS_KEPT = 10_000


class SegmentClaims:
    """The first file with some beginning has the id of that content. Others get one that names their log."""

    def __init__(self) -> None:
        self._files: dict[int, list[LogFile]] = {}

    def restore(self, file: LogFile) -> None:
        for segment in file.segments:
            self._add(int(segment), file)

    def segment_for(self, segment: int, file: LogFile, log_name: str) -> int:
        key = str(segment)
        if key not in file.segments:
            others = self._files.get(segment, [])
            same = next((other for other in others if _is_same(other, file)), None)
            taken, chosen, attempt = {other.segments[key] for other in others}, segment, 0
            while chosen in taken:
                attempt += 1
                chosen = stable_id(segment, log_name, attempt)
            file.segments[key] = same.segments[key] if same else chosen
            self._add(segment, file)
        return file.segments[key]

    def _add(self, segment: int, file: LogFile) -> None:
        self._files.setdefault(segment, []).append(file)
        if len(self._files) > _SEGMENTS_KEPT:
            del self._files[next(iter(self._files))]


def _is_same(other: LogFile, file: LogFile) -> bool:
    """Moved out of its rotation, or copied."""
    is_likely = other.inode == file.inode or other.head_bytes >= _COPY_BYTES
    return is_likely and other.begins(file.head[: other.head_bytes])
