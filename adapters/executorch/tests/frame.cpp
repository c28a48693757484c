#include "frame.hpp"

#include <executorch/extension/memory_allocator/malloc_memory_allocator.h>
#include <executorch/runtime/core/exec_aten/util/tensor_util.h>
#include <executorch/runtime/platform/runtime.h>

#include <cstring>
#include <deque>
#include <sstream>
#include <tensorcore/executorch.hpp>

#include "../comparison/element_types.hpp"

namespace runtime = executorch::runtime;
using executorch::aten::Tensor;
using runtime::EValue;

Argument::Argument() = default;
Argument::Argument(bool value) : kind(kBool), number(value) {}
Argument::Argument(int value) : Argument(int64_t{value}) {}
Argument::Argument(int64_t value) : kind(kInt), ints{value} {}
Argument::Argument(double value) : kind(kDouble), number(value) {}
Argument::Argument(Type value) : Argument(static_cast<int>(value)) {}
Argument::Argument(const char* value) : kind(kString), text(value) {}
Argument::Argument(const Shape& list) : kind(kInts), ints(list) {}
Argument::Argument(const Argument&) = default;
Argument& Argument::operator=(const Argument&) = default;
Argument::~Argument() = default;
Arguments::Arguments(std::initializer_list<Argument> list) : vector(list) {}
Arguments::Arguments(const Arguments&) = default;
Arguments::~Arguments() = default;

Argument tensor(Type type, const Shape& shape, const std::vector<double>& values) {
  Argument result(shape);
  result.kind = Argument::kTensor;
  result.type = type;
  result.values = values;
  return result;
}

Argument in_place(Argument tensor) {
  tensor.is_output = true;
  return tensor;
}

Argument output(Type type, const Shape& shape) { return in_place(tensor(type, shape, {})); }

Argument unsized_output(Type type, size_t rank, int64_t count) {
  Argument result = output(type, Shape(rank, 1));
  if (rank != 0) result.ints[0] = count;
  result.is_dynamic = true;
  return result;
}

Argument list_of(Argument::Kind kind, const std::vector<Argument>& items) {
  Argument result;
  result.kind = kind;
  result.items = items;
  return result;
}

Argument doubles(const std::vector<double>& values) {
  Argument result = list_of(Argument::kDoubles, {});
  result.values = values;
  return result;
}

int64_t count_of(const Shape& shape) {
  int64_t count = 1;
  for (int64_t dim : shape) count *= dim;
  return count;
}

bool is_float(Type type) { return runtime::isFloatingType(type); }

void for_each_tensor(std::vector<Argument>& arguments, const std::function<void(Argument&)>& visit) {
  for (Argument& argument : arguments) {
    argument.kind == Argument::kTensor ? visit(argument) : for_each_tensor(argument.items, visit);
  }
}

static void describe(std::ostream& text, const std::vector<Argument>& arguments) {
  for (const Argument& argument : arguments) {
    if (argument.kind == Argument::kNone) text << "None";
    if (argument.kind == Argument::kBool) text << (argument.number != 0 ? "True" : "False");
    if (argument.kind == Argument::kDouble) text << std::showpoint << argument.number << std::noshowpoint;
    if (argument.kind == Argument::kString) text << argument.text;
    if (argument.kind == Argument::kInt) text << argument.ints[0];
    if (argument.kind == Argument::kTensor)
      text << (argument.is_output ? "out " : "") << runtime::toString(argument.type);
    if (argument.kind >= Argument::kInts) {
      text << "[";
      for (int64_t number : argument.ints) text << number << ",";
      describe(text, argument.items);
      text << "]" << (argument.is_channels_last ? "channels-last" : "");
    }
    text << " ";
  }
}

std::string describe(const Arguments& arguments) {
  std::ostringstream text;
  describe(text, arguments);
  return text.str();
}

runtime::OpFunction stock_kernel(const std::string& name) {
  return *runtime::get_op_function_from_registry(name.c_str());
}

runtime::OpFunction our_kernel(const std::string& name) {
  static const auto kernels = tensorcore::executorch::kernels();
  return *runtime::get_op_function_from_registry(name.c_str(), {}, {kernels.data(), kernels.size()});
}

thread_local std::string logged;

void capture_log() {
  runtime::runtime_init();
  runtime::register_pal(runtime::PalImpl::create(
      [](et_timestamp_t, et_pal_log_level_t level, const char*, const char*, size_t, const char* message, size_t) {
        if (level == kFatal) std::fprintf(stderr, "%s\n", message);
        logged.append(message).append("\n");
      },
      __FILE__));
}

namespace {

struct OwnedTensor {
  static constexpr size_t kGuard = 64;
  static constexpr char kPoison = 0x55;

  explicit OwnedTensor(const Argument& argument)
      : is_output(argument.is_output), sizes(argument.ints.begin(), argument.ints.end()), strides(sizes.size()) {
    const size_t rank = sizes.size();
    for (size_t axis = 0; axis < rank; axis++) order.push_back(axis);
    if (argument.is_channels_last) std::rotate(order.begin() + 1, order.begin() + 2, order.end());
    if (rank != 0) runtime::dim_order_to_stride_nocheck(sizes.data(), order.data(), rank, strides.data());
    bytes.assign(count_of(argument.ints) * runtime::elementSize(argument.type) + 2 * kGuard, kPoison);
    const auto dynamism =
        argument.is_dynamic ? runtime::TensorShapeDynamism::DYNAMIC_BOUND : runtime::TensorShapeDynamism::STATIC;
    impl.emplace(argument.type, rank, sizes.data(), &bytes[kGuard], order.data(), strides.data(), dynamism);
    size_t next = 0;
    if (argument.values.empty()) return;
    for_each_element([&](auto& element) {
      element = static_cast<std::remove_reference_t<decltype(element)>>(argument.values[next]);
      if (++next == argument.values.size()) next = 0;
    });
    // Not for the benchmark's, which would take long.
    if (!is_output && bytes.size() < 1 << 22) original = bytes;
  }

  template <typename Visit>
  void for_each_element(Visit visit) const {
    const size_t parts = runtime::isComplexType(impl->scalar_type()) ? 2 : 1;
    const bool is_row_major = std::is_sorted(order.begin(), order.end());
    with_element_type(impl->scalar_type(), [&](auto zero) {
      auto* elements = static_cast<decltype(zero)*>(impl->mutable_data());
      for (size_t index = 0, count = impl->numel(); index < count; index++) {
        const size_t offset = is_row_major ? index : offset_of(index, sizes.data(), strides.data(), sizes.size());
        for (size_t part = 0; part < parts; part++) visit(elements[offset * parts + part]);
      }
    });
  }

  bool is_intact() const {
    const std::vector<char> guard(kGuard, kPoison);
    return std::equal(guard.begin(), guard.end(), bytes.begin()) &&
           std::equal(guard.begin(), guard.end(), bytes.rbegin()) && (original.empty() || original == bytes);
  }

  bool is_output;
  std::vector<int32_t> sizes, strides;
  std::vector<uint8_t> order;
  std::vector<char> bytes, original;
  std::optional<executorch::aten::TensorImpl> impl;
};

}  // namespace

struct Frame::Memory {
  std::vector<std::shared_ptr<void>> lists;
  std::deque<OwnedTensor> tensors;
  std::deque<EValue> values;
  std::vector<EValue*> stack, outputs;
  executorch::extension::MallocMemoryAllocator temporary;

  template <typename T>
  T* keep(T value) {
    lists.push_back(std::make_shared<T>(std::move(value)));
    return static_cast<T*>(lists.back().get());
  }

  template <typename T>
  EValue box(std::vector<EValue*> items, T blank) {
    const int count = items.size();
    items.push_back(nullptr);
    return keep(
        runtime::BoxedEvalueList<T>(keep(items)->data(), keep(std::vector<T>(count + 1, blank))->data(), count));
  }

  EValue convert(const Argument& argument) {
    std::vector<EValue*> items;
    for (const Argument& item : argument.items) items.push_back(item.kind == Argument::kNone ? nullptr : add(item));
    switch (argument.kind) {
      case Argument::kNone: return EValue();
      case Argument::kBool: return EValue(argument.number != 0);
      case Argument::kInt: return EValue(argument.ints[0]);
      case Argument::kDouble: return EValue(argument.number);
      case Argument::kString: return keep(runtime::ArrayRef<char>(argument.text, std::strlen(argument.text)));
      case Argument::kDoubles:
        return keep(runtime::ArrayRef<double>(keep(argument.values)->data(), argument.values.size()));
      case Argument::kTensor: return Tensor(&*tensors.emplace_back(argument).impl);
      case Argument::kTensors: return box(items, Tensor(nullptr));
      case Argument::kOptionalTensors: return box(items, std::optional<Tensor>());
      case Argument::kInts: break;
    }
    for (int64_t number : argument.ints) items.push_back(add(number));
    return box(items, int64_t{0});
  }

  EValue* add(const Argument& argument) {
    EValue* value = &values.emplace_back(convert(argument));
    if (argument.is_output) outputs.push_back(value);
    return value;
  }
};

Frame::Frame(const Arguments& arguments) : memory_(new Memory) {
  for (const Argument& argument : arguments) memory_->stack.push_back(memory_->add(argument));
  // The place of the returned value.
  memory_->stack.push_back(memory_->add(Argument()));
  if (arguments.back().kind == Argument::kTensors) memory_->outputs.clear();
}

Frame::~Frame() = default;

bool Frame::run(runtime::OpFunction kernel, runtime::EventTracer* tracer, int64_t times) {
  runtime::KernelRuntimeContext context(tracer, &memory_->temporary);
  const runtime::Span<EValue*> stack(memory_->stack.data(), memory_->stack.size());
  while (times-- > 0) kernel(context, stack);
  memory_->temporary.reset();
  return context.failure_state() == runtime::Error::Ok;
}

void Frame::shrink_outputs() {
  for (OwnedTensor& owned : memory_->tensors) {
    if (owned.impl->shape_dynamism() == runtime::TensorShapeDynamism::STATIC) continue;
    const std::vector<int32_t> ones(owned.sizes.size(), 1);
    ET_CHECK(runtime::resize_tensor(Tensor(&*owned.impl), runtime::ArrayRef<int32_t>(ones.data(), ones.size())) ==
             runtime::Error::Ok);
  }
}

std::vector<Shape> Frame::output_shapes() const {
  std::vector<Shape> shapes;
  for (const OwnedTensor& owned : memory_->tensors) {
    if (owned.is_output) shapes.emplace_back(owned.sizes.begin(), owned.sizes.end());
  }
  return shapes;
}

std::vector<Argument> Frame::outputs() const {
  std::vector<Argument> results;
  for (const OwnedTensor& owned : memory_->tensors) {
    if (!owned.is_output) continue;
    results.push_back(output(owned.impl->scalar_type(), {owned.sizes.begin(), owned.sizes.end()}));
    owned.for_each_element([&](auto element) { results.back().values.push_back(static_cast<double>(element)); });
  }
  return results;
}

bool Frame::is_intact() const {
  for (const OwnedTensor& owned : memory_->tensors) {
    if (!owned.is_intact()) return false;
  }
  const EValue& returned = *memory_->stack.back();
  return memory_->outputs.size() != 1 ||
         (returned.isTensor() &&
          returned.toTensor().unsafeGetTensorImpl() == memory_->outputs[0]->toTensor().unsafeGetTensorImpl());
}
