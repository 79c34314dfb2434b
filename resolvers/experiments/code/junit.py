"""JUnit XML, as pytest, Surefire, Jest and go-junit-report write it."""

import re
from collections.abc import Container
from dataclasses import dataclass
from typing import Literal
from xml.etree import ElementTree

from ledger.errors import InputError

Outcome = Literal["passed", "failed", "skipped"]

# Surefire folds the failed tries of a test that it ran again into the test's own element.
_EARLIER_TRIES = ("flakyFailure", "flakyError", "rerunFailure", "rerunError")


@dataclass(frozen=True)
class Case:
    """One try of one test."""

    test: str
    outcome: Outcome
    failure: str = ""


class _TreeWithoutDoctype(ElementTree.TreeBuilder):
    def doctype(self, name: str, pubid: str | None, system: str | None) -> None:
        raise ElementTree.ParseError("it has a DOCTYPE, which test reports never need")


def read_cases(document: bytes, where: str) -> list[Case]:
    """Every try of every test in a report, in order."""
    parser = ElementTree.XMLParser(target=_TreeWithoutDoctype())
    try:
        root = ElementTree.fromstring(document.lstrip(), parser)
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise InputError(
            f"{where}: not readable as XML: {error}. Give the file that `pytest --junitxml` wrote."
        ) from None
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2]
    if root.tag not in ("testsuites", "testsuite"):
        raise InputError(
            f"{where}: not JUnit XML: it starts with <{root.tag}>, not <testsuites> or <testsuite>."
        )
    return [case for element in root.iter("testcase") for case in _tries(element, where)]


def _tries(element: ElementTree.Element, where: str) -> list[Case]:
    name, group = element.get("name"), element.get("classname")
    if not name:
        raise InputError(f"{where}: a <testcase> has no name, so its result belongs to no test.")
    test = f"{group}::{name}" if group else name
    tries = [Case(test, "failed") for child in element if child.tag in _EARLIER_TRIES]
    faults = [child for child in element if child.tag in ("failure", "error")]
    if faults:
        text = "\n".join(f"{fault.get('message', '')}\n{fault.text or ''}" for fault in faults)
        return [*tries, Case(test, "failed", text)]
    return [*tries, Case(test, "passed" if element.find("skipped") is None else "skipped")]


def reported_name(test: str) -> str:
    """The name that reports give a test, from that name or from pytest's node id."""
    address, bracket, parameters = test.partition("[")
    path, *inner = address.split("::")
    if not inner or not path.endswith(".py"):
        return test
    module = re.sub(r"^\./|\.py$", "", path).replace("/", ".")
    return f"{'.'.join([module, *inner[:-1]])}::{inner[-1]}{bracket}{parameters}"


def file_of(test: str, paths: Container[str]) -> str | None:
    """The file that defines a reported test, if it is one of these."""
    parts = test.partition("::")[0].split(".")
    candidates = ("/".join(parts[:length]) + ".py" for length in range(len(parts), 0, -1))
    return next((path for path in candidates if path in paths), None)


def node_id(test: str, paths: Container[str]) -> str:
    """What pytest must be given to run a reported test, whose file is one of these."""
    path = file_of(test, paths) or ""
    group, _, name = test.partition("::")
    classes = group.split(".")[path.count("/") + 1 :]
    return "::".join([f"./{path}", *classes, name])
