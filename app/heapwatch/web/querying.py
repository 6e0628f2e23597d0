"""The route behind `heapwatch query`."""

import threading

from fastapi import APIRouter, HTTPException, Response
from pydantic import BaseModel, ConfigDict, Field

from heapwatch.sql.results import MEDIA_TYPES, Format, encoded
from heapwatch.sql.sandbox import DEFAULT_SECONDS, MOST_SECONDS, QueryError, run_query
from heapwatch_sinks.history.store import History

# Queries share the cores and the memory of the server that raises the alerts.
_MOST_AT_ONCE = 2
_WAIT_SECONDS = 5


class Question(BaseModel):
    model_config = ConfigDict(extra="forbid")

    sql: str = Field(description="One SELECT over processes, windows, service_windows and pauses.")
    format: Format = "json"
    timeout_seconds: float = Field(DEFAULT_SECONDS, gt=0, le=MOST_SECONDS)


def query_routes(history: History) -> APIRouter:
    router = APIRouter()
    turns = threading.Semaphore(_MOST_AT_ONCE)

    @router.post("/query", responses={200: {"content": {media: {} for media in MEDIA_TYPES.values()}}})
    def query(question: Question) -> Response:
        """Runs read-only SQL. As JSON, the result is a list with one object for each row."""
        if not turns.acquire(timeout=_WAIT_SECONDS):
            raise HTTPException(429, f"{_MOST_AT_ONCE} queries are running already: try again")
        try:
            with history.cursor() as cursor:
                table = run_query(cursor, question.sql, question.timeout_seconds)
            return Response(encoded(table, question.format), media_type=MEDIA_TYPES[question.format])
        except QueryError as error:
            raise HTTPException(400, str(error)) from error
        finally:
            turns.release()

    return router
