"""A parameter is declared once. Validation, accessors, signatures, repr, files and options come from that."""

import inspect
import math
import threading
from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass, field, replace
from numbers import Real
from typing import Any, ClassVar, Self, dataclass_transform, overload

import numpy as np

from clbgs.errors import ParameterError

_LARGEST_INT = 2**31 - 1
_LARGEST_FLOAT = float(np.finfo(np.float32).max)


@dataclass
class Parameter[T]:
    """A setting whose kind (bool, int, float or one of `choices`) is that of its default."""

    _: KW_ONLY
    default: T
    meaning: str
    low: float = 0
    high: float | None = None
    odd: bool = False  # or 0
    choices: tuple[str, ...] = ()
    restarts: bool = False  # a change forgets the model; otherwise it acts on the next frame
    ignored: bool = False  # only remembered, so that cv2's scripts run
    kw_only: bool = True
    zero_is_default: bool = False  # cv2's factories read 0 or less so
    float32: bool = False  # cv2 stores it so
    cv2_key: str | None = None  # in cv2's parameter files, if not the name
    cv2_keyword: str | None = None  # of cv2's setter, if not the name
    name: str = field(init=False)

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    @overload
    def __get__(self, instance: None, owner: type) -> Self: ...
    @overload
    def __get__(self, instance: Parameterised, owner: type) -> T: ...
    def __get__(self, instance: Parameterised | None, owner: type) -> Any:
        return self if instance is None else instance._values[self.name]

    def __set__(self, instance: Parameterised, value: T) -> None:
        instance._change({self.name: value})

    def but(self, **changes: Any) -> Self:
        """This declaration with some changes, for a subclass."""
        return replace(self, **changes)

    def accessors(self) -> tuple[Callable[[Any], T], Callable[[Any, T], None]]:
        """cv2's getX and setX methods."""

        def getter(owner: Parameterised) -> Any:
            return getattr(owner, self.name)

        def setter(owner: Parameterised, /, *value: T, **named: T) -> None:
            if len(value) + len(named) != 1 or not named.keys() <= {self.name, self.cv2_keyword}:
                raise ParameterError(f"The setter of {self.name} takes exactly one value")
            setattr(owner, self.name, *value, *named.values())

        getter.__doc__ = setter.__doc__ = self.meaning
        return getter, setter

    def allowed(self) -> str:
        if self.choices:
            return "None or " * (self.default is None) + "one of " + ", ".join(map(repr, self.choices))
        if isinstance(self.default, bool):
            return "True or False"
        kind = (
            "0 or an odd number" if self.odd else f"a {'whole' if isinstance(self.default, int) else 'finite'} number"
        )
        return f"{kind} of at least {self.low:g}" if self.high is None else f"{kind} from {self.low:g} to {self.high:g}"

    def checked(self, value: object) -> Any:
        """The value as it is stored, or an error that names the parameter and its range."""
        if self.choices:
            if (isinstance(value, str) and value in self.choices) or value is self.default is None:
                return value
        elif isinstance(value, Real | np.bool_):
            number: Any = value.item() if isinstance(value, np.generic) else value
            if isinstance(self.default, bool):
                if number == number:
                    return bool(number)
            elif isinstance(self.default, int):
                is_whole = self.low <= number <= (self.high or _LARGEST_INT) and number == int(number)
                if is_whole and (not self.odd or number % 2 or not number):
                    return int(number)
            elif self.low <= number <= (self.high or _LARGEST_FLOAT):
                return float(np.float32(number)) if self.float32 else float(number)
        raise ParameterError(f"{self.name} must be {self.allowed()}, not {value!r}")


class RangeParameter(Parameter[tuple[float, float] | None]):
    """None, or a (low, high) pair."""

    def allowed(self) -> str:
        return "None or (low, high) with low < high, both within 1e15 of zero and at least 1e-12 apart"

    def checked(self, value: Any) -> Any:
        if value is None:
            return None
        is_pair = isinstance(value, tuple | list) or (isinstance(value, np.ndarray) and value.ndim == 1)
        if is_pair and len(value) == 2 and all(isinstance(end, Real) and abs(end) <= 1e15 for end in value):  # type: ignore[operator]
            low, high = map(float, value)
            if high - low >= 1e-12:
                return low, high
        raise ParameterError(f"{self.name} must be {self.allowed()}, not {value!r}")


@dataclass_transform(kw_only_default=True, eq_default=False, field_specifiers=(Parameter, RangeParameter))
class Parameterised:
    """Gives a class a constructor made of its Parameter attributes, which type checkers and `help` can see."""

    PARAMETERS: ClassVar[dict[str, Parameter[Any]]]
    PRESETS: ClassVar[Mapping[str, Mapping[str, object]]] = {}
    SYNONYMS: ClassVar[frozenset[str]] = frozenset()  # parameters that spell one setting
    __signature__: ClassVar[inspect.Signature]

    def __init_subclass__(cls) -> None:
        declared = [value for base in reversed(cls.__mro__) for value in vars(base).values()]
        cls.PARAMETERS = {value.name: value for value in declared if isinstance(value, Parameter)}
        arguments = [(not p.kw_only, p.name, p.default) for p in cls.PARAMETERS.values()]
        arguments += [(False, name, None) for name in (["preset", "device"] if cls.PRESETS else ["device"])]
        kinds = {True: inspect.Parameter.POSITIONAL_OR_KEYWORD, False: inspect.Parameter.KEYWORD_ONLY}
        cls.__signature__ = inspect.Signature(
            [
                inspect.Parameter(name, kinds[positional], default=default)
                for positional, name, default in sorted(arguments, key=lambda argument: not argument[0])
            ]
        )

    def __init__(self, *positional: Any, **named: Any) -> None:
        try:
            given = dict(self.__signature__.bind(*positional, **named).arguments)
        except TypeError as failure:
            known = ", ".join(self.__signature__.parameters)
            raise ParameterError(f"{type(self).__name__} {failure}; it takes {known}") from None
        device, preset = given.pop("device", None), given.pop("preset", None)
        if preset not in (None, *self.PRESETS):
            raise ParameterError(f"preset must be None or one of {', '.join(map(repr, self.PRESETS))}, not {preset!r}")
        self._lock = threading.RLock()
        self._values = self._defaults()
        self._start(device)
        self._change(self.PRESETS.get(preset, {}))
        read = {name: self._as_the_factory_reads(name, value) for name, value in given.items()}
        self._change({name: value for name, value in read.items() if value is not None})

    def __repr__(self) -> str:
        changed = (f"{name}={self._values[name]!r}" for name in self._changed_parameters())
        return f"{type(self).__name__}({', '.join(changed)})"

    def getParameters(self) -> dict[str, Any]:
        """Every parameter, by name."""
        return dict(self._values)

    def setParameters(self, **changes: Any) -> None:
        """Changes several parameters at once, or none if one is refused."""
        if unknown := changes.keys() - self.PARAMETERS.keys():
            raise ParameterError(f"{type(self).__name__} has no parameter named {min(unknown)!r}")
        self._change(changes)

    def _start(self, device: Any) -> None:
        """Sets up what is not a parameter."""

    def _take_changes(self, *, restarts: bool) -> None:
        """Called after each change. `restarts` tells whether a parameter declared so has a new value."""

    def _reconcile(self, values: dict[str, Any], given: Mapping[str, Any]) -> None:
        """Checks or adjusts `values` as a whole, before the `given` changes in it take effect."""

    def _change(self, changes: Mapping[str, object]) -> None:
        """Applies all of the changes, or none."""
        checked = {name: self.PARAMETERS[name].checked(value) for name, value in changes.items()}
        with self._lock:
            values = {**self._values, **checked}
            self._reconcile(values, checked)
            restarts = any(p.restarts and values[name] != self._values[name] for name, p in self.PARAMETERS.items())
            self._values = values
            self._take_changes(restarts=restarts)

    def _defaults(self) -> dict[str, Any]:
        return {name: parameter.checked(parameter.default) for name, parameter in self.PARAMETERS.items()}

    def _changed_parameters(self) -> list[str]:
        return [name for name, default in self._defaults().items() if self._values[name] != default]

    def _as_the_factory_reads(self, name: str, value: Any) -> Any:
        """None stands for the default."""
        is_zero = isinstance(value, Real) and -math.inf < float(value) <= 0
        return None if self.PARAMETERS[name].zero_is_default and is_zero else value
