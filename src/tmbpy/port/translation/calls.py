"""Translates whatever is written with parentheses: indexing, casts, constructors, methods and calls."""

from __future__ import annotations

from tmbpy.port.analysis import root_name
from tmbpy.port.code import assign, name, packed, py
from tmbpy.port.library import assignments, densities, methods, objects, parts
from tmbpy.port.library.constructors import generated, stored
from tmbpy.port.library.conversions import as_eigen, cast, cast_elements, flat, single
from tmbpy.port.library.elementwise import FURTHER, STANDARD
from tmbpy.port.library.functions import FUNCTIONS, LIMITS, NAMESPACES, OTHERS
from tmbpy.port.library.kinds import INT, MATRIX, REAL, VECTOR, Form, Kind
from tmbpy.port.library.rows import look_up
from tmbpy.port.library.solvers import SOLVERS, variable_of
from tmbpy.port.library.values import Value, computed, literal
from tmbpy.port.refusals import Refusal
from tmbpy.port.source import tree as cpp
from tmbpy.port.translation.overloads import Instance
from tmbpy.port.translation.structs import Structs


class Calls(Structs):
    def call(self, node: cpp.Call) -> Value:
        match node.function, node.arguments:
            case cpp.Member(owner, "cast", [element]), []:
                return cast_elements(self.value(owner), self.scope.kind_of(element).element)
            case cpp.Member(owner, key, types), arguments:
                if not (member := self.field(value := self.operand(owner), key)):
                    return self._method(node, owner, value, key, types)
                return self._applied(node, member)
            case cpp.Name("static_cast", [wanted]), [argument]:
                kind = self.scope.kind_of(wanted)
                return cast(self.value(argument), kind) if kind.is_scalar else self.constructed(kind, node)
            case cpp.Name("TMB_ATOMIC"), [cpp.Name() as forward, cpp.Name() as reverse]:
                found = (
                    self.overloads.resolve(x, [], [VECTOR] * count, False)
                    for x, count in ((forward, 1), (reverse, 3))
                )
                return computed(
                    "support.atomic({0})", objects.of_class("atomic"), [name(x.tree.name) for x in found if x]
                )
            case cpp.Name(cpp.SINGLETON, [struct]), [cpp.Literal(str(accessor))]:
                return self.singleton(self.scope.kind_of(struct), accessor)
            case cpp.Name(cpp.BLANK, [struct]), []:
                return self.blank(self.scope.kind_of(struct))
            case cpp.Name(key, owner=cpp.Name("numeric_limits", [number])), [] if key in LIMITS:
                if (kind := self.scope.kind_of(number)) == REAL and not kind.is_single:
                    return computed(LIMITS[key], REAL)
            case cpp.Name() as function, arguments if not self.scope.find(function):
                if self.overloads.named(function):
                    return self._function(node, function)
                if made := self.scope.find_kind(function):
                    return self.constructed(made, node)
                if function.owner and (made := self.scope.find_kind(function.owner)):
                    return generated(made, function.name, self.values(arguments))
                return self._function(node, function)
        return self._applied(node, self.operand(node.function))

    def _applied(self, node: cpp.Call, value: Value) -> Value:
        if value.kind.form is Form.STRUCT:
            return self.member_call(node, [node.function, *node.arguments], value, cpp.CALL)
        arguments = self.values(node.arguments)
        if value.kind.form is Form.OBJECT:
            return methods.method(value, objects.APPLY, *arguments)
        if value.kind.form is not Form.DENSITY:
            return parts.element(value, *arguments)
        keep = self.scope.variables.get(root_name(node.arguments[-1])) if len(arguments) == 2 else None
        is_whole = (
            isinstance(keep, Value)
            and keep.kind.is_indicator
            and not self.effects.of(root_name(node.arguments[1]))
        )
        return densities.applied(value, *arguments[: 1 if is_whole else None])  # every observation counts

    def _method(
        self, node: cpp.Call, owner: cpp.Expression, value: Value, key: str, types: list[cpp.Type]
    ) -> Value:
        if self.overloads.members(value.kind, key):
            return self.member_call(node, [owner, *node.arguments], value, key, types)
        if value.kind.form is Form.DENSITY:
            return densities.method(value, key, *self.values(node.arguments))
        if key in methods.EXTREMES and node.arguments:
            return self._extreme(node, as_eigen(value), methods.EXTREMES[key])
        if self.is_change(value, key):  # Eigen's setters give their object
            if not value.is_assignable:
                self.before.append(
                    assign(held := self.scope.new_name("temporary"), value.code, declares=True)
                )
                if value.aliases or self.is_conditional:
                    raise Refusal(f"give `.{key}()` its own statement")
                value = Value(held, value.kind, frozenset([held.id]), is_assignable=True)
            else:
                self.move(owner)
            self.before.append(
                assignments.changed(owner.span.text, key, [value, *self.values(node.arguments)])
            )
            return value.but(is_assignable=False)
        # Sizes and sides may stand in angle brackets, as in `head<3>()` and `triangularView<Lower>()`.
        words = [part.name if isinstance(part, cpp.Name) else "" for part in types]
        constants = [literal(int(word) if word.isdigit() else word) for word in words]
        return methods.method(value, key, *self.values(node.arguments), *constants)

    def _extreme(self, node: cpp.Call, owner: Value, function: str) -> Value:
        """`x.maxCoeff(&i)` also says where it is."""
        if not owner.kind.is_dense or len(node.arguments) > 2:
            raise Refusal(f"this form of `{function}Coeff` is not translated")
        position = py(f"np.arg{function}({{0}})", flat(owner).code)
        rows = methods.method(owner, "rows").code
        places = (
            [position]
            if len(node.arguments) == 1
            else [py(f"{{0}} {sign} {{1}}", position, rows) for sign in ("%", "//")]
        )
        for address, place in zip(node.arguments, places, strict=True):
            if not (isinstance(address, cpp.Operation) and address.operator == "pointer&"):
                raise Refusal("pointers are not translated")
            self.output(address.operands[0], Value(place, INT))
        return methods.method(owner, f"{function}Coeff")

    def _function(self, node: cpp.Call, function: cpp.Name) -> Value:
        key, given = function.name, [self.scope.kind_of(part) for part in function.types]
        own, is_visible = self.overloads.named(function), function.space in NAMESPACES
        is_library = is_visible and any(row.name == key for row in FUNCTIONS)
        if is_visible and not own and node.arguments and (special := self._with_outputs(node, function)):
            return special
        table = [*FUNCTIONS, *OTHERS] if is_visible else []
        if not (own or any(row.name == key for row in table)):
            raise Refusal(f"the function `{function.span.text}` is not translated")
        arguments = self.values(node.arguments)
        kinds = [x.kind for x in arguments]
        is_mapped = key in self.overloads.vectorized and {x for x in kinds if x.is_dense} == {VECTOR}
        seen = [REAL if is_mapped and kind.is_dense else kind for kind in kinds]
        are_variables = all(
            isinstance(x, cpp.Name) or kind.is_scalar for x, kind in zip(node.arguments, kinds, strict=True)
        )
        if instance := self.overloads.resolve(function, given, seen, is_library, are_variables):
            return (
                self._mapped(node, instance, arguments)
                if is_mapped
                else self.own_call(node, node.arguments, instance, arguments)
            )
        # C has a version of each of its functions for floats.
        is_single = all(x.is_single for x in kinds) and key in (
            "lgamma",
            "max",
            "min",
            *(x.name for x in [*STANDARD, *FURTHER]),
        )
        arguments = [cast(x, *given) if given and key in ("max", "min") else x for x in arguments]
        arguments = [x.but(kind=REAL) if x.kind.is_single else x for x in arguments]
        is_plain = key in ("max", "min") or all(kind == REAL or kind.form is Form.DENSITY for kind in given)
        spelling = key if is_plain else f"{key}<{', '.join(map(str, given))}>"
        if result := look_up(table, spelling, arguments):
            return single(result) if is_single and result.kind == REAL else result
        match arguments:  # what is done to each element alone needs no order
            case [Value(kind=Kind(Form.UNORDERED | Form.OBJECT)) as only] if key in (
                "sum",
                "log",
                "abs",
                "exp",
            ):
                return methods.method(only, key)
        raise Refusal(f"`{key}({', '.join(map(str, kinds))})` is not translated")

    def _with_outputs(self, node: cpp.Call, function: cpp.Name) -> Value | None:
        """The library's functions that take a functor, or that change an argument."""
        key, (first, *others) = function.name, node.arguments
        if key == "matinvpd" and len(others) == 1:
            matrix = stored(self.value(first), MATRIX)
            self.output(others[0], computed("np.linalg.slogdet({0})[1]", REAL, matrix))
            return computed("np.linalg.inv({0})", MATRIX, matrix.code)
        if key == "integrate":
            spaces = (
                [function.space]
                if function.space
                else sorted(self.overloads.opened & {"romberg", "gauss_kronrod"})
            )
            key = "::".join([*spaces, key])
        if not any(row.name == key for row in SOLVERS):
            return None
        arguments = self.values(others)
        functor = self._functor(first, variable_of(key, arguments))
        if not (result := look_up(SOLVERS, key, [functor, *arguments])):
            raise Refusal(f"this form of `{key}` is not translated")
        if key != "Laplace":
            return result
        self.move(others[0])
        value = self.scope.new_name("laplace_value")
        targets = packed([value, self.target(others[0]).code])
        self.before.append(assign(targets, result.code, is_container=True, has_result=True))
        return Value(value, REAL)

    def _functor(self, node: cpp.Expression, kind: Kind) -> Value:
        """A Python function of one argument."""
        scope = self.scope.inner()
        variable = Value(argument := scope.new_name("x"), kind)
        function, *captures = (
            node.operands if isinstance(node, cpp.Operation) and node.operator == "lambda" else [node]
        )
        if (
            isinstance(function, cpp.Name)
            and not self.scope.find(function)
            and self.overloads.named(function)
        ):
            given, arguments = (
                [self.scope.kind_of(part) for part in function.types],
                [variable, *self.values(captures)],
            )
            instance = self.overloads.resolve(function, given, [x.kind for x in arguments], False)
        else:
            arguments = [owner := self.value(node), variable]
            instance = self.overloads.resolve_member(owner.kind, cpp.CALL, [], [owner.kind, kind])
        if not instance or instance.references or instance.inputs:
            raise Refusal(f"`{node.span.text}` must be a function or a functor that changes nothing")
        codes = [stored(x, wanted).code for x, wanted in zip(arguments, instance.parameters, strict=False)]
        code = py(f"lambda {argument.id}: {{0}}({{1}})", name(instance.tree.name), codes)
        return Value(code, Kind(Form.FUNCTION, arguments=(instance.result,)))

    def _mapped(self, node: cpp.Call, instance: Instance, arguments: list[Value]) -> Value:
        if instance.references or instance.result != REAL or self.effects.within(node):
            raise Refusal("VECTORIZE is translated only for functions that change nothing")
        scope, vectors = self.scope.inner(), {k: x.code for k, x in enumerate(arguments) if x.kind.is_dense}
        items = {k: Value(scope.new_name(f"{instance.names[k]}_i"), REAL) for k in vectors}
        call = self.own_call(
            node, node.arguments, instance, [items.get(k, x) for k, x in enumerate(arguments)]
        )
        source = py("zip({0}, strict=True)", [*vectors.values()]) if len(items) > 1 else vectors[min(items)]
        target = packed([item.code for item in items.values()])
        return computed("np.array([{0} for {1} in {2}], float)", VECTOR, call, target, source)
