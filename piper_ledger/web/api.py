"""GET /api/<query>, for every query in the table."""

from typing import Any

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from ledger import encoding
from ledger.errors import Refusal
from projections.follower import Follower

_STATUS = {"forbidden": 403, "not_found": 404, "busy": 503, "storage": 503}


def json_response(value: Any, status: int = 200) -> Response:
    return Response(encoding.dumps(value), status, media_type="application/json")


def refused(refusal: Refusal) -> Response:
    return json_response(refusal.as_reply(), _STATUS.get(refusal.code, 400))


def _explain(request: Request, error: Exception) -> Response:
    if isinstance(error, Refusal):
        return refused(error)
    if isinstance(error, HTTPException):
        advice = f"{error.detail}. Ask with GET /api/<query>"
        refusal = Refusal("not_found" if error.status_code == 404 else "invalid", advice)
        return json_response(refusal.as_reply(), error.status_code)
    return json_response(Refusal("storage", "serve failed. Its log says why").as_reply(), 500)


def application(follower: Follower) -> Starlette:
    def answer(request: Request) -> Response:
        return json_response(follower.ask(request.path_params["query"], request.query_params))

    return Starlette(
        routes=[Route("/api/{query}", answer)],
        exception_handlers={Refusal: _explain, HTTPException: _explain, Exception: _explain},
    )
