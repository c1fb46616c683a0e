"""Which Arrow types can hold states."""

import pyarrow as pa


def kind_of(datatype: pa.DataType) -> str | None:
    """Types of one kind are reconciled across files. None: the type cannot hold states."""
    checks = pa.types
    if checks.is_dictionary(datatype):
        return kind_of(datatype.value_type)
    if checks.is_integer(datatype) or checks.is_floating(datatype) or checks.is_decimal(datatype):
        return "numbers"
    if str(datatype).removeprefix("large_").removesuffix("_view") in ("string", "binary"):
        return "text"
    if checks.is_boolean(datatype):
        return "truth values"
    return "dates" if checks.is_date(datatype) else "nulls" if checks.is_null(datatype) else None
