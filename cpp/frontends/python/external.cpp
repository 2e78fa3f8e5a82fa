#include "frontends/python/external.hpp"

#include <cmath>

#include "frontends/python/run.hpp"
#include "solve/solvers.hpp"

namespace tmbpy::python {
namespace {

// It holds a Python object, so it is never destroyed.
auto& ask = *new std::function<ExternalAnswer(const ExternalRequest&)>;

// `points` has the inputs of each call in a stack of them.
Value call_external(const ExternalRequest& function, const Reals& points, const Dims& stack) {
  ExternalRequest now = function;
  for (const Real& x : points) now.points.push_back(x.value());
  if (points.empty()) return new_array({Type::real, stack});
  const ExternalAnswer answer = ask(now);
  const Dims shape(answer.shape.begin(), answer.shape.end());
  Reals results(answer.numbers.begin(), answer.numbers.end());
  const Index size = static_cast<Index>(points.size()) / stack.product(), output_count = shape.product();

  std::vector<double> identity{static_cast<double>(function.number)};
  for (const Shape& each : function.shapes) {
    identity.insert(identity.end(), each.begin(), each.end());
    identity.push_back(-1);
  }
  identity.insert(identity.end(), shape.begin(), shape.end());
  const solve::Foreign foreign = [function, output_count, size](int order, const std::vector<double>& at,
                                                                const std::vector<Index>& by) {
    std::vector<double> numbers = ask({function.number, function.shapes, at, order, by}).numbers;
    std::size_t count = at.size() / size * output_count;
    for (int k = 0; k < order; ++k) count *= by.size();
    if (numbers.size() != count) numbers.assign(count, NAN);
    return numbers;
  };
  for (Index k = 0; k < stack.product() && output_count > 0; ++k) {
    const Reals x(points.begin() + k * size, points.begin() + (k + 1) * size);
    if (std::none_of(x.begin(), x.end(), std::mem_fn(&Real::depends_on_parameters))) continue;
    const Reals y = solve::call_foreign("an external function", foreign, identity, x, output_count);
    std::copy(y.begin(), y.end(), results.begin() + k * output_count);
  }
  return array_or_scalar({Type::real, stack + shape, std::move(results)});
}

Value external(Value* a) {
  return new_function(
      [number = to_index(a[0]), is_elementwise = bool(a[1])](const Passed* passed, Index count) {
        std::vector<Array> arguments;
        Dims stack;
        for (Index k = 0; k < count; ++k) {
          if (!passed[k].keyword.empty())
            fail(ErrorKind::type, "an external function takes its arguments by position");
          arguments.push_back(as_array(*passed[k].value));
          if (is_elementwise) stack = broadcast_shapes(stack, arguments.back().shape);
        }
        ExternalRequest function{number, {}, {}};
        Reals points(is_elementwise ? count * stack.product() : 0);
        for (Index k = 0; k < count; ++k) {
          const Array& argument = arguments[k];
          function.shapes.push_back(is_elementwise ? Shape{}
                                                   : Shape(argument.shape.begin(), argument.shape.end()));
          const Reals numbers = elements(is_elementwise ? broadcast_to(argument, stack) : argument);
          if (!is_elementwise) points.insert(points.end(), numbers.begin(), numbers.end());
          for (std::size_t i = 0; is_elementwise && i < numbers.size(); ++i)
            points[i * count + k] = numbers[i];
        }
        if (points.empty() && stack.product() > 0)
          fail(ErrorKind::value, "an external function needs an argument");
        return call_external(function, points, stack);
      });
}

const Rows rows = {{"internal.external", "number, is_elementwise", external}};

}  // namespace

void set_external_caller(std::function<ExternalAnswer(const ExternalRequest&)> caller) {
  ask = std::move(caller);
}

}  // namespace tmbpy::python
