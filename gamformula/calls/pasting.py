"""Find the model's call in what was pasted."""

import re
from collections.abc import Iterator
from itertools import pairwise

from gamformula.calls.passages import Passage, RCall
from gamformula.formula.faults import Fault

# These return the model that they are given, or only print it.
_WRAPPERS = ("(", "try", "system.time", "suppressWarnings", "suppressMessages", "summary", "print", "return")
_PIPES = ("|>", "%>%")
_PROMPT = re.compile(r"^[ \t]*[>+]", re.MULTILINE)
_ONE_CALL = "Paste one call and nothing else, as in gam(y ~ s(x), data=d). Pass R's variables in context=."


def find_call(text: str) -> RCall:
    """The one call in `text`, without the console's prompts, an assignment, a pipe into it or a wrapper around it."""
    if text.lstrip().startswith(">"):
        text = _PROMPT.sub(lambda prompt: " " * len(prompt[0]), text)
    pasted = Passage.of(text)
    statements, attached = [], None
    for statement in _statements(pasted, text):
        match statement.words:
            case ("library" | "require", "(", package, ")"):
                name = package.strip("'\"")
                attached = name if name in ("gam", "mgcv") else attached  # the last one hides the other's gam()
            case _:
                statements.append(statement)
    if len(statements) != 1:
        others = [statement for statement in statements if "~" not in statement.words] or statements or [pasted]
        raise Fault(_ONE_CALL, others[-1].span)
    call = _unwrapped(statements[0])
    return call._replace(package=call.package or attached) if call.function == "gam" else call


def _statements(pasted: Passage, text: str) -> Iterator[Passage]:
    """As in R, a line ends a statement if that is then complete."""
    start = 0
    for position, word in pasted.outermost():
        before = pasted.tokens[position - 1]
        is_complete = before.kind in ("name", "number", "string", "quoted") or before.text in (")", "]", "}")
        starts_line = "\n" in text[before.span[1] : pasted.tokens[position].span[0]]
        if word == ";" or (is_complete and starts_line):
            if position > start:
                yield pasted.part(start, position)
            start = position + (word == ";")
    if start < len(pasted.tokens):
        yield pasted.part(start)


def _unwrapped(statement: Passage) -> RCall:
    statement = _assigned_value(statement)
    match statement.words:
        case (_, pipe, *_) if pipe in _PIPES:  # only the data's name, as any other step would change the data
            statement = statement.part(2)
    call = statement.as_call()
    if call is None:
        raise Fault(_ONE_CALL, statement.span)
    if call.function in _WRAPPERS and call.arguments:
        return _unwrapped(call.arguments[0].value)
    if call.function == "with" and len(call.arguments) == 2 and len(call.arguments[0].value.tokens) == 1:
        return _unwrapped(call.arguments[1].value)
    return call


def _assigned_value(statement: Passage) -> Passage:
    start = 0
    for (position, word), (_, following) in pairwise(statement.outermost()):
        if word == "=":
            start = position + 1
        elif (word, following) == ("<", "-"):
            start = position + 2
        elif (word, following) == ("-", ">"):
            return statement.part(start, position)
    return statement.part(start)
