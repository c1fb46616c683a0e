"""Check the options that a command was given, convert them, and fill in the defaults."""

from collections.abc import Mapping
from functools import cache
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError, create_model

from bnspark.errors import InputError
from bnspark.options.commands import UNLISTED, FitOptions, UpdateOptions
from bnspark.options.definition import Definition, find_definitions
from bnspark.wording import flag, suggestion

PRIOR_OPTIONS = ("virtual_count", "ess", "prior_strength")


class Options(BaseModel):
    """It has an attribute for each option of one command."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, protected_namespaces=())

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...

    def get(self, name: str) -> Any:
        """Where the command does not offer an option of `fit`, it works as `fit` does by default."""
        if name in type(self).model_fields:
            return getattr(self, name)
        return find_definitions(FitOptions)[name].option.default


def parse_options(command: type, given: Mapping[str, Any]) -> Options:
    priors = [flag(name) for name in PRIOR_OPTIONS if given.get(name) is not None]
    if len(priors) > 1:
        raise InputError(f"{' and '.join(priors)} each set the virtual counts. Pass one of them.")
    if given.get("unknown") == "state" and command is not UpdateOptions:
        raise InputError("--unknown state is only for `update`. Pass --unknown missing, or update the model first.")
    try:
        return _make_model(command).model_validate(dict(given))
    except ValidationError as error:
        problem = error.errors()[0]
        name = str(problem["loc"][0])
        if problem["type"] == "extra_forbidden":
            raise InputError(f"there is no option {name}.{suggestion(name, find_definitions(command))}") from None
        if problem["type"] == "missing":
            raise InputError(f"{flag(name)} is required.") from None
        value = "that" if name == "read_option" else repr(problem["input"])  # A read option may be a password.
        raise InputError(f"{flag(name)} cannot be {value}. {problem['msg']}.") from None


def find_unlisted(command: type) -> dict[str, Definition]:
    return {name: own for group in UNLISTED.get(command, ()) for name, own in find_definitions(group).items()}


@cache
def _make_model(command: type) -> type[Options]:
    fields: dict[str, Any] = {}
    for name, definition in (find_definitions(command) | find_unlisted(command)).items():
        option = definition.option
        field = Field(option.default, ge=option.least, le=option.most, gt=option.above, lt=option.below)
        fields[name] = definition.annotation, field
    return create_model(command.__name__, __base__=Options, **fields)
