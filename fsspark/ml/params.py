"""Params made from the declared options, with the getters and setters that pyspark.ml's users expect."""

from collections.abc import Callable
from typing import Any, TypeVar

from pyspark.ml.param import Param, Params

from fsspark.errors import InputError
from fsspark.messages import as_params, camel
from fsspark.options import CUTS, SPECS, Options

P = TypeVar("P", bound=type[Params])
SIZE_PARAMS = {"weight_column": "weightCol", "count_column": "countCol"}


def _converter(name: str) -> Callable[[Any], Any]:
    """Return a Param's type converter, which checks a value as the option does and raises TypeError."""

    def convert(value: Any) -> Any:
        try:
            checked_value = SPECS[name].check(name, value)
        except InputError as error:
            raise TypeError(as_params(str(error), {})) from None
        return list(checked_value) if SPECS[name].many else checked_value

    return convert


def option_params(*names: str) -> Callable[[P], P]:
    """Return a decorator that adds a Param for each of these options, and a getter and a setter for every Param."""

    def accessors(cls: P, name: str) -> None:
        """Give the class a getter and a setter for the Param of this name."""

        def getter(self: Params) -> Any:
            return self.getOrDefault(name)

        def setter(self: Params, value: Any) -> Params:
            return self._set(**{name: value})

        for verb, method in (("get", getter), ("set", setter)):
            method.__doc__ = f"{verb.capitalize()}s the value of {name}."
            setattr(cls, f"{verb}{name[0].upper()}{name[1:]}", method)

    def decorate(cls: P) -> P:
        for name in names:
            setattr(
                cls, camel(name), Param(Params._dummy(), camel(name), as_params(SPECS[name].help, {}), _converter(name))
            )
        for name in dir(cls):
            if isinstance(getattr(cls, name), Param):
                accessors(cls, name)
        return cls

    return decorate


def defaults(params: Params) -> dict[str, Any]:
    """Return the declared default of each option that is one of these Params, leaving out the cut-offs."""
    declared_defaults = ((camel(name), SPECS[name].default) for name in SPECS if name not in CUTS)
    return {name: value for name, value in declared_defaults if params.hasParam(name) and value not in (None, ())}


def options_of(params: Params, **more: Any) -> Options:
    """Return the Options that the set Params stand for, with `more` options on top."""
    set_names = [name for name in SPECS if params.hasParam(camel(name)) and params.isSet(camel(name))]
    for role, name in SIZE_PARAMS.items():
        if params.isSet(name) and params.getOrDefault(name):  # as in pyspark.ml, an empty name is none
            more[role] = params.getOrDefault(name)
    fitting_options = {
        name: params.getOrDefault(camel(name)) for name in set_names if name != "values"
    }  # the model reads that
    return Options().updated(**fitting_options | more)
