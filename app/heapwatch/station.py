"""What `up` and `server` share: the history, the rules, the feeds and the page."""

import logging
import threading
from collections.abc import Callable, Sequence
from contextlib import closing

import uvicorn

from heapwatch.access import Access
from heapwatch.alerting import Alerting
from heapwatch.client import HISTORY_FILE, record_address
from heapwatch.feeds import Feeds
from heapwatch.lifetime import begin_role, once_there_is_room
from heapwatch.listening import listening_socket, url_of
from heapwatch.settings import Settings
from heapwatch.web.application import web_application
from heapwatch.web.guard import guarded
from heapwatch_core.errors import HeapwatchError
from heapwatch_core.own_memory import spare_the_garbage_collector
from heapwatch_core.tasks import Supervisor, Task
from heapwatch_sinks.history.store import History

_log = logging.getLogger(__name__)
# More than the points of a view's charts, which are freed once it is sent.
_OBJECTS_PER_COLLECTION = 20_000


def run_station(
    role: str, settings: Settings, intake: Callable[[History, Supervisor], Sequence[Task]]
) -> None:
    """Runs until it is told to stop. `intake` gives the tasks that fill the history."""
    supervisor = begin_role(role, settings)
    access = Access(role, settings)
    listener = listening_socket(role, settings)
    try:
        once_there_is_room(supervisor, lambda: settings.data_dir.mkdir(0o700, parents=True, exist_ok=True))
    except FileExistsError as error:
        raise HeapwatchError(f"{settings.data_dir} is a file: set --data-dir to a folder") from error
    except OSError as error:
        raise HeapwatchError(f"cannot use {settings.data_dir}: {error.strerror}; set --data-dir") from error
    path = settings.data_dir / HISTORY_FILE
    history = once_there_is_room(supervisor, lambda: History(path, settings.history_memory_mb))
    with closing(history):
        once_there_is_room(supervisor, lambda: record_address(settings, url_of(listener)))
        alerting = Alerting(settings, history, url_of(listener))
        feeds = Feeds(settings, history)
        application = guarded(web_application(settings, history, alerting, feeds, supervisor), access)
        config = uvicorn.Config(application, log_config=None, access_log=False, timeout_graceful_shutdown=2)
        server = uvicorn.Server(config)
        # Off the main thread, uvicorn leaves the signals alone.
        serving = threading.Thread(target=server.run, args=[[listener]], daemon=True)
        tasks = [*intake(history, supervisor), *alerting.tasks, *feeds.tasks]
        spare_the_garbage_collector(_OBJECTS_PER_COLLECTION)
        with supervisor.running(tasks):
            serving.start()
            _log.info("serving on %s", url_of(listener))
            supervisor.stopping.wait()
            server.should_exit = True
            serving.join()
