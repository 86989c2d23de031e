"""The HTTP client under fsspec: it tries again when a server is busy, and gives up on one that stalls."""

from http import HTTPStatus
from typing import Any

from hepsearch_root.execution.progress import message

ATTEMPTS = 4
FIRST_PAUSE = 0.5
"""The scale, in seconds, of the pause after a failed attempt. Each pause is twice the one before."""
PATIENCE = 20.0
"""The seconds that a server may stay silent. A transfer that moves may take any time."""


def storage_options(url: str) -> dict[str, Any]:
    """fsspec's options for a URL. Protocols other than HTTP, such as XRootD, bring their own retries."""
    protocol = url.partition("://")[0].rpartition("::")[2]
    return {protocol: {"get_client": _client}} if protocol in ("http", "https") else {}


async def _client(**settings: Any) -> Any:
    import aiohttp
    from aiohttp_retry import ExponentialRetry, RetryClient

    retries = ExponentialRetry(
        attempts=ATTEMPTS,
        start_timeout=FIRST_PAUSE,
        statuses={HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS},  # beside all the server's own errors
        exceptions={aiohttp.ClientConnectionError, aiohttp.ClientPayloadError, TimeoutError},
        evaluate_response_callback=_receive_range,
    )
    trace = aiohttp.TraceConfig()
    trace.on_request_start.append(_announce)
    timeout = aiohttp.ClientTimeout(total=None, sock_connect=PATIENCE, sock_read=PATIENCE)
    session = aiohttp.ClientSession(**{"timeout": timeout, "trace_configs": [trace], **settings})
    client: Any = RetryClient(session, retry_options=retries)
    client._connector = session.connector  # what fsspec closes when it cannot wait for `client.close()`
    return client


async def _receive_range(response: Any) -> bool:
    """Take in a range of bytes within the attempt, so that a transfer that breaks off is tried again too."""
    if response.status == HTTPStatus.PARTIAL_CONTENT:
        await response.read()
    return True


async def _announce(session: Any, context: Any, request: Any) -> None:
    attempt = context.trace_request_ctx["current_attempt"]
    if attempt > 1:
        url = request.url.with_user(None).with_query(None)  # either may hold a secret
        message(f"Waiting for {url}, whose server is busy or silent: attempt {attempt} of {ATTEMPTS}.")
