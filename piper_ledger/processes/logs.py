"""How the long-running processes log: a line for each event, on standard error."""

import sys

import structlog


def start_logging(process: str) -> None:
    """For people on a terminal, and JSON elsewhere. Tracebacks leave out variables: no bodies."""
    renderer: structlog.typing.Processor = (
        structlog.dev.ConsoleRenderer()
        if sys.stderr.isatty()
        else structlog.processors.JSONRenderer()
    )
    structlog.configure(
        processors=[
            lambda _, __, event: {**event, "process": process},
            structlog.processors.add_log_level,
            structlog.processors.TimeStamper(fmt="iso"),
            structlog.processors.format_exc_info,
            renderer,
        ],
        logger_factory=structlog.WriteLoggerFactory(sys.stderr),
    )
