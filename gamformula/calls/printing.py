"""A reading as Python source. Whatever the user wrote goes into it only as a string literal."""

from gamformula.calls.reading import Reading

_WIDTH = 88  # that of Python's formatters


def as_python(reading: Reading) -> str:
    """One expression, in terms of `gf`, `data` and, if it needs one, `context`."""
    model = [_literal(reading.formula), "data", *(f"{name}={_literal(value)}" for name, value in reading.model.items())]
    if reading.needs_context:
        model.append("context=context")
    fit = f".fit({', '.join(f'{name}={_literal(value)}' for name, value in reading.fit.items())})"
    line = f"gf.gam({', '.join(model)}){fit}"
    return line if len(line) <= _WIDTH else f"gf.gam(\n{''.join(f'    {each},\n' for each in model)}){fit}"


def _literal(value: str | float | bool) -> str:
    """With double quotes, unless the text has some."""
    source = repr(value)
    return f'"{source[1:-1]}"' if isinstance(value, str) and '"' not in value else source
