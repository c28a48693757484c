"""Where the library differs from PyTorch on purpose. docs/porting.md explains each rule.

The comparisons expect PyTorch's own answer, except on a line that applies one of these rules.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from enum import StrEnum

INVALID, STATE, UNSUPPORTED = "invalid_parameter", "invalid_state", "unsupported_parameter"


class Rule(StrEnum):
    FAILURE_CHANGES_NOTHING = "failure-changes-nothing"
    CHECKED_SIZES = "checked-sizes"
    SIXTEEN_DIMS = "sixteen-dims"
    FLAGS = "flags"
    RESIZE_FORMAT = "resize-format"
    RESIZE_PRESERVE = "resize-preserve"
    SET_STORAGE_GROWS = "set-storage-grows"
    OUTPUT_DIM_ORDER = "output-dim-order"
    OUTPUT_OVER_OTHERS = "output-over-others"
    OUTPUT_WITH_GAPS = "output-with-gaps"
    SELF_OVERLAP = "self-overlap"
    INPUTS_READ_FIRST = "inputs-read-first"
    OUTPUT_CAST = "output-cast"
    FILL_RANGE = "fill-range"
    PARAMS_FOLLOW_FILL = "params-follow-fill"
    CLAMP_BOUNDS = "clamp-bounds"
    SCALAR_OPERANDS = "scalar-operands"
    HALF_SCALARS = "half-scalars"
    NO_COMPLEX32 = "no-complex32"
    WIDE_UNSIGNED = "wide-unsigned"
    ROUND_ONCE = "round-once"
    SATURATE = "saturate"
    BOOL_BYTES = "bool-bytes"
    SIGNED_ZERO = "signed-zero"
    LAST_BITS = "last-bits"
    INNER_OVERFLOW = "inner-overflow"
    ACTIVATION_LIMITS = "activation-limits"
    COMPLEX_EXTREMES = "complex-extremes"
    BY_VALUE = "by-value"
    LOGICAL_OPERANDS = "logical-operands"
    SHIFT_COUNTS = "shift-counts"
    INTEGER_DIVISION = "integer-division"
    HALF_DIVISION = "half-division"
    FOREACH_LISTS = "foreach-lists"
    FOREACH_ALIASING = "foreach-aliasing"
    HALF_SQUARES = "half-squares"
    SCALED_BOOL = "scaled-bool"
    RANK_ZERO = "rank-zero"
    BOOL_ORDER = "bool-order"
    ANY_IS_BOOL = "any-is-bool"
    REAL_STATISTICS = "real-statistics"
    STABLE_TOP_K = "stable-top-k"
    NEGATIVE_INDICES = "negative-indices"
    REPEATED_INDICES = "repeated-indices"
    PAD_THEN_CROP = "pad-then-crop"
    EMPTY_INDICES = "empty-indices"
    EMPTY_PADS = "empty-pads"
    OPERANDS_BROADCAST = "operands-broadcast"

    def applies(self, condition: object = True) -> bool:
        """Passes the condition through, counting the uses of the rule."""
        if condition:
            USES[self] += 1
            return True
        return False


USES: Counter[Rule] = Counter()
# These arise only in the calls that take a `tc_operator`.
OF_OPERATOR_TYPES = list(Rule)[list(Rule).index(Rule.SCALED_BOOL) :]


class Refusal(Exception):
    """The call must fail, with one of these statuses: a call may be wrong in several ways."""

    def __init__(self, reason: object, *statuses: str) -> None:
        super().__init__(reason)
        self.statuses = set(statuses)


class Faults:
    """Gathers the refusals of independent checks, since the header does not say which fault is reported."""

    def __init__(self) -> None:
        self.refusals: list[Refusal] = []

    def check[T](self, function: Callable[..., T], *arguments: object) -> T | None:
        try:
            return function(*arguments)
        except Refusal as refusal:
            self.refusals.append(refusal)
            return None

    def add(self, reason: str, status: str) -> None:
        self.refusals.append(Refusal(reason, status))

    def raise_any(self) -> None:
        if self.refusals:
            raise Refusal(self.refusals, *(status for refusal in self.refusals for status in refusal.statuses))


_UNSUPPORTED_PHRASES = (
    "not implemented for",
    "not supported",
    "does not support",
    "not intended to support",
    "Negative strides",
    "view size is not compatible",
)


@contextmanager
def pytorch() -> Iterator[None]:
    """Turns PyTorch's exception into the refusal that stands for it."""
    try:
        yield
    except (RuntimeError, IndexError, ValueError, OverflowError) as error:
        message = str(error)
        if "not resizable" in message:
            raise Refusal(message, STATE) from None
        is_unsupported = any(phrase in message for phrase in _UNSUPPORTED_PHRASES)
        raise Refusal(message, UNSUPPORTED if is_unsupported else INVALID) from None
