"""Two ways to give a role a full disk."""

import contextlib
import resource
import subprocess


class FileSizeLimit:
    """Every write that the process makes to a file fails. This needs no privilege."""

    def __enter__(self):
        return self

    def __exit__(self, *_):
        pass

    @contextlib.contextmanager
    def full_for(self, pid):
        _, hard = resource.prlimit(pid, resource.RLIMIT_FSIZE)
        resource.prlimit(pid, resource.RLIMIT_FSIZE, (0, hard))
        yield
        with contextlib.suppress(ProcessLookupError):
            resource.prlimit(pid, resource.RLIMIT_FSIZE, (hard, hard))


class SmallDisk:
    """All the roles' data is on one tmpfs, which is really filled. This needs root."""

    def __init__(self, folder):
        self._folder = folder

    def __enter__(self):
        self._folder.mkdir()
        subprocess.run(["mount", "-t", "tmpfs", "-o", "size=400m", "tmpfs", self._folder], check=True)
        return self

    def __exit__(self, *_):
        subprocess.run(["umount", self._folder], check=True)

    @contextlib.contextmanager
    def full_for(self, pid):
        filler = self._folder / "filler"
        with contextlib.suppress(OSError), filler.open("wb", buffering=0) as file:
            while True:
                file.write(bytes(1 << 20))
        yield
        filler.unlink()
