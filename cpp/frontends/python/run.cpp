// How a model gets its inputs, and gives its results.
#include "frontends/python/run.hpp"

#include "frontends/python/pandas/pandas.hpp"
#include "frontends/python/sites.hpp"
#include "tmbpy/linalg.hpp"

namespace tmbpy::python {
namespace {

thread_local RunState* running = nullptr;

// Inputs beyond the last number go without a name in messages.
std::uint16_t add_origin(const std::string& name, const Dims& shape) {
  std::vector<Origin>& origins = running->origins;
  if (origins.size() > std::numeric_limits<std::uint16_t>::max()) return 0;
  origins.push_back({name, shape});
  return static_cast<std::uint16_t>(origins.size() - 1);
}

// `element` takes a column-major position.
template <class Element>
Array from_columns(Type dtype, const Shape& shape, const Element& element) {
  Array array(dtype, Dims(shape.begin(), shape.end()));
  if (array.rank() == 2) {  // by rows, since writing costs more than reading
    Real* slot = array.data;
    for (Index i = 0, rows = shape[0]; i < rows; ++i)
      for (Index j = 0; j < shape[1]; ++j) *slot++ = element(i + j * rows);
  } else {
    Index position = 0;
    const Array columns_first = transposed(array);
    for (Real& slot : columns_first) slot = element(position++);
  }
  return array;
}

template <class Element>
Value input_array(const std::string& name, Type dtype, const Shape& shape, const Element& element) {
  Array array = from_columns(dtype, shape, element);
  array.storage->origin = add_origin(name, array.shape);
  return array_or_scalar(std::move(array));
}

Value from_data(const Input& data);

Value data_array(const Input& data, Type dtype) {
  // Simulation and residuals make variables of data, by giving a parameter of the same name.
  Context& context = running->context;
  const bool varies = context.has_parameter(data.name);
  constexpr std::size_t large = 1000;
  if (!varies && dtype == Type::real && data.shape.size() == 2 && data.values.size() >= large) {
    const Value matrix = new_array(Array(dtype, {0}));
    array_of(matrix).storage->origin = add_origin(data.name, {data.shape[0], data.shape[1]});
    static_cast<ArrayObject*>(matrix.object)->unread = &data;
    return with_input_labels(data.name, matrix);
  }
  const RealArray variables = varies ? context.parameter(data.name) : RealArray{};
  Value value = input_array(data.name, dtype, data.shape, [&](Index position) {
    return varies ? variables.values.at(position) : data.real(position);
  });
  value.numpy = dtype == Type::boolean;  // so that ~ negates a single flag
  return with_input_labels(data.name, value);
}

// An item that cannot be used, such as a column of dates in a table, is an error only if the model reads it.
Value from_entry(const Input& item) {
  if (item.kind != Input::Kind::unusable) return from_data(item);
  Value unusable(Type::unbound);
  unusable.characters = new_text(item.text).characters;
  return unusable;
}

Value from_data(const Input& data) {
  switch (data.kind) {
    case Input::Kind::none:
      return None;
    case Input::Kind::boolean:
    case Input::Kind::integer:
    case Input::Kind::real:
      return data_array(data, dtype_of(data.kind));
    case Input::Kind::text: {
      Value text = new_text(data.text);
      text.origin = add_origin(data.name, {});
      return text;
    }
    case Input::Kind::sparse:
      return new_sparse(linalg::to_sparse(data));
    case Input::Kind::list: {
      std::vector<Value> items;
      for (const Input& item : data.items) items.push_back(from_data(item));
      return new_list(std::move(items));
    }
    case Input::Kind::mapping: {
      Value dict = new_dict();
      for (std::size_t k = 0; k < data.items.size(); ++k)
        dict_of(dict).set(new_text(data.keys[k]), from_entry(data.items[k]));
      return with_input_labels(data.name, dict);
    }
    case Input::Kind::unusable:
      break;
  }
  fail(ErrorKind::type, "%s", data.text.c_str());
}

RealArray to_real_array(const Value& value) {
  const Array array = as_array(value);
  return {Shape(array.shape.begin(), array.shape.end()), column_major(array)};
}

// A sequence of numbers is an array, and one that holds arrays stays a list.
Report to_report(const Value& value) {
  const Descent descent;
  if (value.type == Type::sparse) return sparse_of(value);
  const auto is_matrix = [](const Value& item) { return item.type >= Type::array; };
  if (!is_sequence(value) || std::none_of(items_of(value).begin(), items_of(value).end(), is_matrix))
    return to_real_array(value);
  std::vector<Report> items;
  for (const Value& item : items_of(value)) items.push_back(to_report(item));
  return items;
}

Value report(Value* a) {
  for (const auto& [name, value] : dict_of(a[0]).entries)
    running->context.report(to_string(name), to_report(value));
  return None;
}

Value adreport(Value* a) {
  for (const auto& [name, value] : dict_of(a[0]).entries)
    running->context.adreport(to_string(name), to_real_array(value));
  return None;
}

const Rows rows = {
    changing({"tmbpy.report", "**values", report}),
    changing({"tmbpy.adreport", "**values", adreport}),
};

}  // namespace

RunState& current_run() { return *running; }

Run::Run(Context& context) : place_(current_place()), state_(new RunState(context)) {
  state_->outer = std::exchange(running, state_);
  state_->stack_start = static_cast<const char*>(__builtin_frame_address(0));
  state_->empty_tuple = new_tuple({});
}

Run::~Run() {
  state_->empty_tuple = state_->event_marks = None;
  for (Container& ring = state_->containers; ring.next != &ring;) {
    Container* container = ring.next;
    Value held(Type::list);
    held.object = container;
    ++container->references;
    container->unlink();
    container->clear();
  }
  running = state_->outer;
  delete state_;
}

void ArrayObject::read() {
  const std::uint16_t origin = array.storage->origin;
  array = from_columns(array.dtype, unread->shape, [&](Index position) { return unread->real(position); });
  array.storage->origin = origin;
  unread = nullptr;
}

Value Run::input(const char* name) {
  Context& context = state_->context;
  if (context.has_data(name) || !context.has_parameter(name)) return from_data(context.data(name));
  const RealArray parameter = context.parameter(name);
  const auto element = [&](Index position) { return parameter.values[position]; };
  return with_input_labels(name, input_array(name, Type::real, parameter.shape, element));
}

Value Run::input(const char* name, const Value& fallback) {
  return state_->context.has_data(name) || state_->context.has_parameter(name) ? input(name) : fallback;
}

Real Run::objective(const Value& returned) {
  finish_trace();
  if (returned.is_number() || returned.type == Type::complex) return to_scalar(returned).number;
  if (returned.type == Type::array && array_of(returned).size() == 1) return *array_of(returned).data;
  place_ = state_->last_return;
  if (returned.type == Type::array) {
    fail(ErrorKind::value, "the model must return one number, not an array of shape %s. Is .sum() missing?",
         to_string(array_of(returned).shape).c_str());
  }
  if (returned.is_none()) fail(ErrorKind::type, "the model ends without a result. Is `return` missing?");
  fail(ErrorKind::type, "the model must return one number, not '%s'", type_name(returned));
}

void raise_error(ErrorKind kind, const Value& message) { fail(kind, "%s", to_string(message).c_str()); }

std::string label(const Value& number) {
  const Origin& origin = running->origins[number.origin];
  if (origin.name.empty()) return "";
  std::string indices;
  Index rest = number.position;
  for (int axis = origin.shape.size() - 1; axis >= 0; --axis) {
    indices = (axis > 0 ? "," : "") + std::to_string(rest % origin.shape[axis]) + indices;
    rest /= origin.shape[axis];
  }
  return indices.empty() ? origin.name : origin.name + "[" + indices + "]";
}

std::string name_of(const Array& array) {
  const Origin& origin = running->origins[array.storage->origin];
  return !origin.name.empty() && origin.shape == array.shape ? origin.name : "the array";
}

bool raises_on(const Real& a, const Real& b) {
  return running->context.is_recording() && !a.depends_on_parameters() && !b.depends_on_parameters();
}

}  // namespace tmbpy::python
