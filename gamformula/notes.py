"""Warnings and errors about the data. Code reads their `code` and `fields`, and only people read their words."""

from collections.abc import Iterable
from typing import Any, ClassVar, Self

from gamformula.errors import ConvergenceWarning, DataError, DataWarning, GamWarning

_SEPARATED = "so some coefficients have no finite estimate and no test. Merge levels, or drop those rows or the term."

# Saved models keep the codes and the names of their fields, so neither may change. The words may.
WORDS = {
    # The columns
    "level_positions": "{call} gives the positions of the levels (1, 2, ...), as in R. {advice}",
    "level_labels": "{call} takes the labels of the factor {name}, where R would take their positions. "
    "Write as.character({name}) or as.numeric({name}) to choose.",
    "absent_levels": "In {call}, no row has {levels}.{hint}",
    "lookalike_levels": "{name} has levels that differ only in case, spaces, punctuation, accents or width: {levels}. "
    "They were kept apart.",
    "numbers_as_text": "{name} holds numbers as text and was taken as a factor. "
    "Write factor({name}) or lin({name}) to choose.",
    "depends_on_rows": "{call} depends on the other rows, so predictions will depend on which rows are passed "
    "together. Compute it as a column, or use scale(), mean() or sd(), which remember the rows fitted.",
    "no_value": "{name} has no value for {rows}, dropped as missing.",
    # The response
    "fractional_counts": "{subject} is not a whole number in {rows} (first: {example:.10g}). {remedy}",
    "response_moved": "The response {name!r} is within {distance:.3g} of 0 or 1 in {rows}, and was moved to that "
    'distance. The fit depends on it: set it with betar(eps=), or use family="quasibinomial".',
    "constant_response": "The response {name} is constant, so there is nothing to explain and no valid test.",
    "overdispersion": "Overdispersion: {name} varies {ratio:.1f} times as much as the {family} family allows, so the "
    "standard errors and p-values are too small. Use family={remedy}.",
    "extra_dispersion": "Overdispersion: {name} varies {ratio:.1f} times as much as the {family} family allows. The "
    "automatic terms, standard errors and tests allow for it. To model it, use {remedy}.",
    "shared_noise": "Rows with the same {name} have errors in common. The smoothness of {term} {allowing} for it. "
    "To model it, add (1 | {group}).",
    "serial_noise": "The errors are correlated along {name}. The smoothness of {term} {allowing} for it. To model it, "
    "add what is missing, or use correlation=.",
    # The terms
    "aliased_coefficients": "{names} cannot be estimated: constant, or a combination of the terms before it.",
    "aliased_smooth": "{term} repeats the linear part of other terms, so it has no test.",
    "copied_smooths": "{term} and {other} smooth copies of one variable, so neither has a test. Keep one of them.",
    "copied_smooth": "{term} and {other} smooth copies of one variable, so {term} has no test. Keep one of them.",
    "constant_smooth": "{term} is left out: {name} is constant.",
    "constant_margin": "{term} is a smooth of {varying} alone: {name} is constant.",
    "empty_surface": "{term} is left out: on its few distinct points, lower-order terms express all that it could.",
    "few_values": "{term} can use at most {df} df: {name} has only {count} distinct values.",
    "df_lowered": "{term} uses df={df}: {name} has {count} values.",
    "k_lowered": "{term} uses k={count}: {name} has only {count} distinct values.",
    "k_defaulted": "{term} uses the default k for every margin, as mgcv does when one is not given. "
    "To choose any, give them all.",
    "mended": "As in mgcv, {term} {mend}.",
    "linked_options": "{term} takes all its options from {first}, the first term with its id, so its own {names} "
    "has no effect.",
    "flattened_basis": "{name} has far outliers (it runs from {low:.6g} to {high:.6g}), which flatten the basis of "
    "{term}. Correct them, or use s() without k=, bs= or dialect=.",
    "coarse_grid": "{term} is smoother than bw= asks for on the sparsest {share:.0%} of the rows, where its grid is "
    "wider than the window. Widen it, or transform a skewed variable.",
    "window_spans_ridge": "The variables of {term} are nearly collinear, so it cannot follow a curve in their "
    "difference, and its bands may be too narrow. Use s({names}).",
    "basis_at_limit": "{term} has reached its largest basis, and may be too smooth.",
    "shape_contradicted": "The data contradict the shape of {term}. Compare the fit without shape=.",
    # The fit
    "separated_levels": "Separation: {levels}, " + _SEPARATED,
    "separated_rows": "Separation: {terms} predicts {count:,} of the rows without error, " + _SEPARATED,
    "separated_wholly": "Separation: {terms} can classify every row without error, so there are no valid tests.",
    "outliers": "{names} is far from its other values in {rows}, where the fit is at the end of its range and poorly "
    "determined. Check those values, or transform the variable.",
    "saturated": "The model has as many degrees of freedom as rows, so its noise cannot be estimated. Simplify it.",
    "lone_cluster": "{names} cannot be estimated without some single cluster, so neither that nor any prediction "
    "that involves it has a cluster-robust standard error.",
    "no_design_df": "The model uses up the design's {df} degrees of freedom, so tests and intervals are on 1 df, and "
    "very cautious. Simplify the model or, if its variables vary within PSUs, set Survey(df=) to the design's.",
    "not_converged": "The fit did not converge in {cycles} cycles, so its numbers are not final. {advice}, or "
    "simplify the model.",
    "uncoded": "{text}",  # from a file of format version 1
}

_WHERE = "in {rows} (first: {example:.10g})."
_AT_INDEX = "in {rows} (first at index {index!r})"

# The errors that count rows, which must add up over the partitions of a Dask frame.
ERROR_WORDS = {
    "negative_weight": "{name} is negative " + _AT_INDEX + ". Weights must be 0 or more.",
    "infinite_column": "{name} is infinite " + _AT_INDEX + ". Correct it, or set it to NaN to drop the row.",
    "infinite_result": "{name} is infinite "
    + _AT_INDEX
    + ", where {example}. Drop those rows or change the transform.",
    "nan_result": "{name} is not a number (NaN) " + _AT_INDEX + ", where {example}. "
    "Drop those rows or change the transform.",
    "wrong_shape": "{name} must return a value for each of {rows}, but its shape is {example}.",
    "response_not_finite": "The response {name!r} is not finite " + _WHERE + " Correct or drop those rows.",
    "response_negative": "The response {name!r} is negative " + _WHERE + " The {family} family has no negative values: "
    'correct those rows, or use family="gaussian".',
    "response_zero": "The response {name!r} is zero " + _WHERE + " The {family} family needs positive values; "
    'family="tw" allows exact zeros.',
    "response_not_binomial": "The response {name!r} is outside 0 to 1 " + _WHERE + " The {family} family needs 0 or 1, "
    "a proportion, or cbind(successes, failures).",
    "response_not_proportion": "The response {name!r} is outside 0 to 1 " + _WHERE + " The {family} family needs "
    "proportions; divide percentages by 100.",
    "negative_trials": "The response {name!r} is negative " + _WHERE + " Give cbind(successes, failures), and check "
    "that no row has more successes than trials.",
    "uncoded": "{text}",  # any other error
}


class Message(str):
    """Words with their `code` and `fields`. The field `rows` is a count, and `example` and `index` show the first."""

    words: ClassVar[dict[str, str]]
    code: str
    fields: dict[str, Any]

    def __new__(cls, code: str, **fields: Any) -> Self:
        shown = fields | {"rows": count_rows(fields["rows"])} if "rows" in fields else fields
        message = super().__new__(cls, cls.words[code].format(**shown))
        message.code = code
        message.fields = fields
        return message

    def __getnewargs_ex__(self) -> tuple[tuple[str], dict[str, Any]]:
        return (self.code,), self.fields

    @property
    def subject(self) -> tuple[Any, ...]:
        """What it is about, whichever rows it was found in."""
        return self.code, *(value for name, value in self.fields.items() if name not in ("rows", "example", "index"))


class Note(Message):
    """A warning."""

    words = WORDS

    @property
    def category(self) -> type[GamWarning]:
        return ConvergenceWarning if self.code == "not_converged" else DataWarning


class ErrorMessage(Message):
    """What a DataError says."""

    words = ERROR_WORDS

    @classmethod
    def of(cls, error: DataError) -> ErrorMessage:
        match error.args:
            case (ErrorMessage() as message,):
                return message
        return cls("uncoded", text=str(error))


def merged[M: Message](messages: Iterable[M]) -> tuple[M, ...]:
    """From the messages on several sets of rows, one on each subject: the first, with the rows of all."""
    found: dict[tuple[Any, ...], M] = {}
    for message in messages:
        first = found.get(message.subject)
        if first is None:
            found[message.subject] = message
        elif "rows" in first.fields:
            rows = first.fields["rows"] + message.fields["rows"]
            found[message.subject] = type(first)(first.code, **first.fields | {"rows": rows})
    return tuple(found.values())


def count_rows(count: int) -> str:
    return "1 row" if count == 1 else f"{count:,} rows"


def some_of(names: list[str], most: int) -> str:
    """The first few, and how many more there are."""
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")
