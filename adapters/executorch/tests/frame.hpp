// A kernel's arguments: as plain descriptions, and laid out in memory as ExecuTorch passes them.

#pragma once

#include <executorch/runtime/kernel/kernel_runtime_context.h>
#include <executorch/runtime/kernel/operator_registry.h>

#include <cmath>
#include <functional>
#include <memory>
#include <string>
#include <vector>

using Type = executorch::aten::ScalarType;
using Shape = std::vector<int64_t>;

struct Argument {
  enum Kind { kNone, kBool, kInt, kDouble, kString, kInts, kDoubles, kTensor, kTensors, kOptionalTensors };
  Kind kind = kNone;
  double number = 0;
  const char* text = nullptr;
  Shape ints;                  // a list, or a tensor's shape
  std::vector<double> values;  // a list, or a tensor's elements in row-major order, repeated as needed
  Type type = Type::Float;
  bool is_output = false;
  bool is_dynamic = false;  // an output that has `ints` only as a bound, and starts with another shape
  bool is_channels_last = false;
  std::vector<Argument> items;

  Argument();
  Argument(bool value);
  Argument(int value);
  Argument(int64_t value);
  Argument(double value);
  Argument(Type value);
  Argument(const char* value);
  Argument(const Shape& list);
  // Out of line, since the cases copy them in hundreds of places.
  Argument(const Argument&);
  Argument& operator=(const Argument&);
  ~Argument();
};

// A braced list of these makes one.
struct Arguments : std::vector<Argument> {
  Arguments(std::initializer_list<Argument> list);
  Arguments(const Arguments&);
  ~Arguments();
};

Argument tensor(Type type, const Shape& shape, const std::vector<double>& values);
Argument output(Type type, const Shape& shape);
// An output with room for `count` elements, which the kernel must resize.
Argument unsized_output(Type type, size_t rank, int64_t count);
Argument in_place(Argument tensor);
Argument list_of(Argument::Kind kind, const std::vector<Argument>& items);
Argument doubles(const std::vector<double>& values);

int64_t count_of(const Shape& shape);
bool is_float(Type type);
std::string describe(const Arguments& arguments);
void for_each_tensor(std::vector<Argument>& arguments, const std::function<void(Argument&)>& visit);

executorch::runtime::OpFunction stock_kernel(const std::string& name);
executorch::runtime::OpFunction our_kernel(const std::string& name);

// What ExecuTorch has logged on this thread, once `capture_log` has been called.
extern thread_local std::string logged;
void capture_log();

class Frame {
 public:
  explicit Frame(const Arguments& arguments);
  ~Frame();

  // Says whether the kernel succeeded.
  bool run(executorch::runtime::OpFunction kernel, executorch::runtime::EventTracer* tracer = nullptr,
           int64_t times = 1);
  // Gives each dynamic output one element.
  void shrink_outputs();
  std::vector<Shape> output_shapes() const;
  // Each with its shape, and its elements in row-major order. A complex element is two.
  std::vector<Argument> outputs() const;
  // Whether the inputs and the bytes around every tensor are as they were, and a lone output is the returned value.
  bool is_intact() const;

 private:
  struct Memory;
  std::unique_ptr<Memory> memory_;
};
