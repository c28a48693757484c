// tensorcore for C++17: owners for the handles of tensorcore.h, checked access to elements, and lambdas.
// SPDX-License-Identifier: MIT OR Apache-2.0
//
//  - A function here does what the C function that it calls does; tensorcore.h has the rules.
//  - What can fail returns a Status or a Result. Only `check` and `value` turn a failure into an
//    exception, or with -fno-exceptions into a message and an abort. One program may mix both modes.
//  - An owner converts to its handle, so every C function takes it: `Status(tc_foreach_norm(...))`.
//  - As with a pointer, `const` on an owner protects the handle and not the object behind it.
//  - Code that calls what is here keeps compiling with later releases. That leaves out `detail`, the
//    `bool` template parameters, private members, and the exact type of a function, which may gain
//    overloads and default arguments. The classes are no ABI: between binaries, pass the C handles.

#ifndef TENSORCORE_HPP
#define TENSORCORE_HPP

#include <algorithm>
#include <atomic>
#include <complex>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <exception>
#include <initializer_list>
#include <iterator>
#include <memory>
#include <new>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>

#include "tensorcore.h"

namespace tensorcore {

namespace detail {

// Functions that differ between the two modes take this as a template argument. That gives them two
// symbols, so the linker cannot put one mode's code in the place of the other's.
#ifdef __cpp_exceptions
constexpr bool has_exceptions = true;
#else
constexpr bool has_exceptions = false;
#endif

}  // namespace detail

// ---- Failures ----

// The outcome of a call. A failure owns a copy of its message; a success allocates nothing.
class [[nodiscard]] Status {
 public:
  Status() noexcept = default;
  // From a C function that has just returned on this thread.
  explicit Status(tc_status code) noexcept : code_(code) {
    if (!ok()) keep(tc_get_last_error());
  }
  // A failure of the caller's own, as a lambda may return.
  Status(tc_status code, const char* message) noexcept : code_(code) { keep(message); }
  Status(const Status& other) noexcept : Status(other.code_, other.message_.get()) {}
  Status(Status&&) noexcept = default;
  Status& operator=(const Status& other) noexcept { return *this = Status(other); }
  Status& operator=(Status&&) noexcept = default;

  // reallocation_required is not a failure.
  bool ok() const noexcept { return code_ == tc_status_success || code_ == tc_status_reallocation_required; }
  tc_status code() const noexcept { return code_; }
  // The code's name if there is no message, or was no memory for it.
  const char* message() const noexcept { return message_ ? message_.get() : tc_status_name(code_); }

  // Unless `ok`, throws Error. Without exceptions it prints the message and aborts.
  template <bool = detail::has_exceptions>
  void check() const;

 private:
  void keep(const char* message) noexcept {
    if (!message) return;
    const size_t size = std::strlen(message) + 1;
    message_.reset(new (std::nothrow) char[size]);
    if (message_) std::memcpy(message_.get(), message, size);
  }

  tc_status code_ = tc_status_success;
  std::unique_ptr<char[]> message_;
};

// What `check` and `value` throw.
class Error : public std::exception {
 public:
  explicit Error(Status status) noexcept : status_(std::move(status)) {}
  const Status& status() const noexcept { return status_; }
  const char* what() const noexcept override { return status_.message(); }

 private:
  Status status_;
};

template <bool>
void Status::check() const {
  if (ok()) return;
#ifdef __cpp_exceptions
  throw Error(*this);
#else
  std::fprintf(stderr, "tensorcore: %s\n", message());
  std::abort();
#endif
}

// A value, or the failure that stands in its place.
template <class T>
class [[nodiscard]] Result {
 public:
  Result(T value) : value_(std::move(value)) {}
  Result(Status failure) noexcept
      : status_(failure.ok() ? Status(tc_status_invalid_state, "tensorcore::Result: no value") : std::move(failure)) {}

  bool ok() const noexcept { return status_.ok(); }
  const Status& status() const noexcept { return status_; }

  // The value, after `status().check()`.
  template <bool Mode = detail::has_exceptions>
  T& value() & {
    status_.check<Mode>();
    return *value_;
  }
  template <bool Mode = detail::has_exceptions>
  const T& value() const& {
    status_.check<Mode>();
    return *value_;
  }
  template <bool Mode = detail::has_exceptions>
  T value() && {
    return std::move(value<Mode>());
  }

  // The value, unchecked: for code that has seen `ok`.
  T& operator*() & noexcept { return *value_; }
  const T& operator*() const& noexcept { return *value_; }
  T operator*() && { return std::move(*value_); }
  T* operator->() noexcept { return &*value_; }
  const T* operator->() const noexcept { return &*value_; }

 private:
  Status status_;
  std::optional<T> value_;
};

// ---- Plain values ----

// Elements side by side that someone else owns, as C++20's std::span. One made from braces or from a
// temporary lasts until the end of the statement, which suits an argument.
template <class T>
class Span {
  template <class Range>
  using Element = std::remove_pointer_t<decltype(std::data(std::declval<Range&>()))>;

 public:
  constexpr Span() noexcept = default;
  constexpr Span(T* data, size_t count) noexcept : data_(data), count_(count) {}
  constexpr Span(std::initializer_list<std::remove_const_t<T>> list) noexcept : Span(list.begin(), list.size()) {}
  template <class Range, std::enable_if_t<std::is_convertible_v<Element<Range> (*)[], T (*)[]>, int> = 0>
  constexpr Span(Range&& range) : Span(std::data(range), std::size(range)) {}

  constexpr T* data() const noexcept { return data_; }
  constexpr size_t size() const noexcept { return count_; }
  constexpr bool empty() const noexcept { return count_ == 0; }
  constexpr T* begin() const noexcept { return data_; }
  constexpr T* end() const noexcept { return data_ + count_; }
  // Unchecked.
  constexpr T& operator[](size_t index) const noexcept { return data_[index]; }

 private:
  T* data_ = nullptr;
  size_t count_ = 0;
};

template <class Range>
Span(Range&& range) -> Span<std::remove_pointer_t<decltype(std::data(range))>>;

// A tc_shape from braces, as in `{2, 3}`, or from an array of int64_t. `{}` has no dims. Of more than
// TC_MAX_DIMS dims it keeps the count, so the call that gets the shape refuses it.
struct Shape : tc_shape {
  Shape() noexcept : tc_shape{} {}
  Shape(const tc_shape& shape) noexcept : tc_shape(shape) {}
  Shape(std::initializer_list<int64_t> list) noexcept : Shape(Span<const int64_t>(list)) {}
  template <class Range, std::enable_if_t<std::is_convertible_v<const Range&, Span<const int64_t>>, int> = 0>
  Shape(const Range& range) : tc_shape{std::size(range), {}} {
    std::copy_n(std::data(range), end() - begin(), dims);
  }

  const int64_t* begin() const noexcept { return dims; }
  const int64_t* end() const noexcept { return dims + std::min<size_t>(num_dims, TC_MAX_DIMS); }
  // A negative axis counts from the end. Unchecked.
  int64_t operator[](int64_t axis) const noexcept { return (axis < 0 ? end() : begin())[axis]; }

  friend bool operator==(const Shape& a, const Shape& b) noexcept {
    return a.num_dims == b.num_dims && std::equal(a.begin(), a.end(), b.begin());
  }
  friend bool operator!=(const Shape& a, const Shape& b) noexcept { return !(a == b); }
};

// A tc_scalar of the kind that suits a C++ number: `1` promotes as an integer and `1.0` as a float.
struct Scalar : tc_scalar {
  Scalar(tc_scalar value) noexcept : tc_scalar(value) {}
  template <class T, std::enable_if_t<std::is_arithmetic_v<T>, int> = 0>
  Scalar(T value) noexcept
      : tc_scalar(std::is_same_v<T, bool>       ? tc_scalar_bool(static_cast<bool>(value))
                  : std::is_floating_point_v<T> ? tc_scalar_float(static_cast<double>(value))
                  : std::is_signed_v<T>         ? tc_scalar_int(static_cast<int64_t>(value))
                                                : tc_scalar_uint(static_cast<uint64_t>(value))) {}
  template <class T>
  Scalar(std::complex<T> value) noexcept
      : tc_scalar(tc_scalar_complex(static_cast<double>(value.real()), static_cast<double>(value.imag()))) {}
};

// ---- Typed elements ----

// A C++ type's datatype. Specialise it for the host's own types, such as its fp16 and bf16.
template <class T>
struct DatatypeOf;

#define TENSORCORE_DATATYPE(type, name) \
  template <>                           \
  struct DatatypeOf<type> : std::integral_constant<tc_datatype, tc_datatype_##name> {}
TENSORCORE_DATATYPE(bool, bool);
TENSORCORE_DATATYPE(uint8_t, uint8);
TENSORCORE_DATATYPE(uint16_t, uint16);
TENSORCORE_DATATYPE(uint32_t, uint32);
TENSORCORE_DATATYPE(uint64_t, uint64);
TENSORCORE_DATATYPE(int8_t, int8);
TENSORCORE_DATATYPE(int16_t, int16);
TENSORCORE_DATATYPE(int32_t, int32);
TENSORCORE_DATATYPE(int64_t, int64);
TENSORCORE_DATATYPE(float, fp32);
TENSORCORE_DATATYPE(double, fp64);
TENSORCORE_DATATYPE(std::complex<float>, complex64);
TENSORCORE_DATATYPE(std::complex<double>, complex128);
#undef TENSORCORE_DATATYPE

template <class T>
inline constexpr tc_datatype datatype_of = DatatypeOf<std::remove_const_t<T>>::value;

namespace detail {

template <class... Values>
Status failure(tc_status code, const char* format, Values... values) noexcept {
  char message[160];
  std::snprintf(message, sizeof message, format, values...);
  return Status(code, message);
}

inline const char* name_of(tc_datatype datatype) noexcept {
  static constexpr const char* names[] = {
      "none",  "bool", "uint8", "uint16", "uint32", "uint64",    "int8",       "int16",  "int32",
      "int64", "fp16", "bf16",  "fp32",   "fp64",   "complex64", "complex128", "qdint8", "qduint8"};
  return datatype < std::size(names) ? names[datatype] : "unknown";
}

inline tc_datatype stored_as(tc_datatype datatype) noexcept {
  return datatype == tc_datatype_qdint8    ? tc_datatype_int8
         : datatype == tc_datatype_qduint8 ? tc_datatype_uint8
                                           : datatype;
}

template <class T>
Status require_datatype(tc_datatype actual) noexcept {
  if (stored_as(actual) == datatype_of<T>) return {};
  return failure(tc_status_invalid_parameter, "the elements are %s, not %s", name_of(actual), name_of(datatype_of<T>));
}

inline Status no_such(const char* what, size_t index, size_t count) noexcept {
  return failure(tc_status_invalid_parameter, "there is no %s %zu among %zu", what, index, count);
}

// Calls a C function whose last argument is an `Out*`.
template <class T, class Out = T, class Function, class... Arguments>
Result<T> fetch(Function function, Arguments... arguments) {
  Out out{};
  Status status(function(arguments..., &out));
  if (!status.ok()) return status;
  return T(out);
}

// The same for a struct that starts with `struct_size`.
template <class Info, class Function, class... Arguments>
Result<Info> fetch_info(Function function, Arguments... arguments) {
  Info info{};
  info.struct_size = sizeof info;
  Status status(function(arguments..., &info));
  if (!status.ok()) return status;
  return info;
}

// Calls a C function that writes text as snprintf does.
template <class Raw>
Result<std::string> fetch_text(tc_status (*function)(Raw, uint32_t, char*, size_t, size_t*), Raw handle,
                               uint32_t flags) {
  for (std::string text;;) {
    size_t length = 0;
    Status status(function(handle, flags, text.data(), text.size() + 1, &length));
    if (!status.ok()) return status;
    const bool whole = length <= text.size();
    text.resize(length);
    if (whole) return text;
  }
}

}  // namespace detail

// Elements of a known type with any strides. `data` is the first, so the layout's offset is 0.
template <class T>
struct Strided {
  T* data;
  tc_layout layout;

  // The element with these indices, which are checked. A negative one counts from the end.
  Result<T*> at(Span<const int64_t> indices) const {
    if (indices.size() != layout.shape.num_dims) {
      return detail::failure(tc_status_invalid_parameter, "%zu indices do not suit %zu dims", indices.size(),
                             layout.shape.num_dims);
    }
    tc_layout rest = layout;
    for (int64_t index : indices) {
      Status status(tc_layout_select(&rest, 0, index, &rest));
      if (!status.ok()) return status;
    }
    return data + rest.offset;
  }

  // All the elements, which must be contiguous.
  Result<Span<T>> span() const {
    bool contiguous = false;
    int64_t count = 0;
    Status status(tc_layout_is_contiguous(&layout, tc_memory_format_contiguous, &contiguous));
    if (status.ok()) status = Status(tc_shape_num_elements(&layout.shape, &count));
    if (!status.ok()) return status;
    if (!contiguous) return Status(tc_status_invalid_parameter, "the elements are not contiguous");
    return Span<T>(data, static_cast<size_t>(count));
  }
};

namespace detail {

template <class T>
Result<Strided<T>> typed(void* data, tc_datatype datatype, tc_layout layout) {
  Status status = require_datatype<T>(datatype);
  if (!status.ok()) return status;
  layout.offset = 0;
  return Strided<T>{static_cast<T*>(data), layout};
}

template <class T>
Result<Span<T>> span_of(const Result<Strided<T>>& elements) {
  if (!elements.ok()) return elements.status();
  return elements->span();
}

}  // namespace detail

// ---- Operators as values ----

// Elements in the caller's memory, which it lends, with a shape and strides, which it keeps. One that is made
// from nothing is an absent operand.
template <class Void>
class BasicArray {
  template <class Range>
  using Element = std::remove_pointer_t<decltype(std::data(std::declval<Range&>()))>;
  template <class Range>
  using IfElements = std::enable_if_t<std::is_convertible_v<Element<Range>*, Void*>, int>;

 public:
  BasicArray() noexcept = default;
  // `size` is the bytes of room. Without strides the elements are contiguous.
  BasicArray(Void* data, size_t size, tc_datatype datatype, const Shape& shape,
             const std::optional<Shape>& strides = {}) noexcept
      : data_(data), size_(size), datatype_(datatype), shape_(shape), strides_(strides) {}
  // A vector, an array or a Span, with one dim.
  template <class Range, IfElements<Range> = 0>
  BasicArray(Range&& range) : BasicArray(range, {static_cast<int64_t>(std::size(range))}) {}
  template <class Range, IfElements<Range> = 0>
  BasicArray(Range&& range, const Shape& shape)
      : BasicArray(std::data(range), std::size(range) * sizeof(Element<Range>), datatype_of<Element<Range>>, shape) {}
  template <class Range, IfElements<Range> = 0>
  BasicArray(Range&& range, const Shape& shape, const Shape& strides) : BasicArray(range, shape) {
    strides_ = strides;
  }
  template <class Other, std::enable_if_t<std::is_convertible_v<Other*, Void*>, int> = 0>
  BasicArray(const BasicArray<Other>& other) noexcept
      : BasicArray(other.data_, other.size_, other.datatype_, other.shape_, other.strides_) {}

  // Good for as long as this object is. It fails unless there is a stride for each dim.
  Result<tc_array> get() const noexcept {
    if (strides_ && strides_->num_dims != shape_.num_dims) {
      return detail::failure(tc_status_invalid_parameter, "%zu strides do not suit %zu dims", strides_->num_dims,
                             shape_.num_dims);
    }
    const int64_t *dims = shape_.num_dims ? shape_.dims : nullptr, *strides = strides_ ? strides_->dims : nullptr;
    return tc_array{const_cast<void*>(data_), size_, datatype_, 0, shape_.num_dims, dims, strides};
  }

 private:
  template <class>
  friend class BasicArray;

  Void* data_ = nullptr;
  size_t size_ = 0;
  tc_datatype datatype_{};
  Shape shape_;
  std::optional<Shape> strides_;
};

// An output must be an Array, so const elements cannot be one.
using Array = BasicArray<void>;
using ConstArray = BasicArray<const void>;

namespace detail {

// A list as the C functions take it. Only a long one needs the heap.
template <class Raw>
class RawList {
 public:
  // `convert` gives a `Result<Raw>` for an item.
  template <class Item, class Convert>
  Status assign(Span<const Item> items, Convert convert) {
    if (items.size() > std::size(few_)) {
      many_.reset(new (std::nothrow) Raw[items.size()]);
      if (!many_) return failure(tc_status_out_of_memory, "there is no memory for a list of %zu", items.size());
    }
    for (size_t index = 0; index < items.size(); index++) {
      const Result<Raw> raw = convert(items[index]);
      if (!raw.ok()) return raw.status();
      data()[index] = *raw;
    }
    return {};
  }
  template <class Item>
  Status assign(Span<const Item> items) {
    return assign(items, [](const Item& item) { return item.get(); });
  }
  Raw* data() noexcept { return many_ ? many_.get() : few_; }

 private:
  Raw few_[2 + TC_MAX_DIMS];
  std::unique_ptr<Raw[]> many_;
};

}  // namespace detail

// A tc_operator that keeps its axes and params, as in `Operator::softmax(-1).run({{x, {2, 3}}}, {{y, {2, 3}}})`.
// `tc_operator_type` lists the operands of each.
class Operator {
 public:
  using Axes = Span<const int64_t>;
  using Params = Span<const Scalar>;
  struct Output {
    tc_datatype datatype;
    Shape shape;
  };

  // Of more axes or params than any operator takes it keeps the count, so the call refuses them.
  explicit Operator(tc_operator_type type, uint32_t op = 0, Axes axes = {}, Params params = {}, uint32_t flags = 0) noexcept
      : type_(type), op_(op), flags_(flags), num_axes_(axes.size()), num_params_(params.size()) {
    std::copy_n(axes.data(), std::min(num_axes_, std::size(axes_)), axes_);
    std::copy_n(params.data(), std::min(num_params_, std::size(params_)), params_);
  }

  static Operator unary(tc_unary_op op, Params params = {}) { return Operator(tc_operator_type_unary, op, {}, params); }
  static Operator binary(tc_binary_op op) { return Operator(tc_operator_type_binary, op); }
  static Operator binary_scalar(tc_binary_op op, Scalar b) { return Operator(tc_operator_type_binary, op, {}, {b}); }
  static Operator add_scaled(Scalar alpha) { return Operator(tc_operator_type_add_scaled, 0, {}, {alpha}); }
  static Operator where() { return Operator(tc_operator_type_where); }
  static Operator full_like(Scalar value) { return Operator(tc_operator_type_full_like, 0, {}, {value}); }
  static Operator range_like(int64_t axis, Scalar start = 0, Scalar step = 1) {
    return Operator(tc_operator_type_range_like, 0, {axis}, {start, step});
  }
  static Operator reduce(tc_reduce_op op, Axes axes = {}, uint32_t flags = 0) {
    return Operator(tc_operator_type_reduce, op, axes, {}, flags);
  }
  static Operator variance(Axes axes, Scalar correction, uint32_t flags = 0) {
    return Operator(tc_operator_type_reduce, tc_reduce_op_variance, axes, {correction}, flags);
  }
  static Operator cumulative_sum(int64_t axis) { return along(tc_operator_type_cumulative_sum, axis); }
  static Operator softmax(int64_t axis) { return along(tc_operator_type_softmax, axis); }
  static Operator log_softmax(int64_t axis) { return along(tc_operator_type_log_softmax, axis); }
  static Operator layer_norm(Axes axes, double epsilon) { return Operator(tc_operator_type_layer_norm, 0, axes, {epsilon}); }
  static Operator rms_norm(Axes axes, double epsilon) { return Operator(tc_operator_type_rms_norm, 0, axes, {epsilon}); }
  static Operator top_k(int64_t axis, int64_t k, uint32_t flags = 0) {
    return Operator(tc_operator_type_top_k, 0, {axis}, {k}, flags);
  }
  // The whole axis: descending, or ascending with TC_FLAG_SMALLEST.
  static Operator sort(int64_t axis, uint32_t flags = 0) { return along(tc_operator_type_top_k, axis, flags); }
  static Operator index(int64_t axis, uint32_t flags = 0) { return along(tc_operator_type_index, axis, flags); }
  static Operator index_put(int64_t axis, uint32_t flags = 0) { return along(tc_operator_type_index_put, axis, flags); }
  static Operator gather(int64_t axis, uint32_t flags = 0) { return along(tc_operator_type_gather, axis, flags); }
  static Operator scatter(int64_t axis, uint32_t flags = 0) { return along(tc_operator_type_scatter, axis, flags); }
  static Operator concatenate(int64_t axis) { return along(tc_operator_type_concatenate, axis); }
  static Operator pad(tc_pad_op op, Axes axes, Params params) { return Operator(tc_operator_type_pad, op, axes, params); }
  static Operator quantize(Params limits = {}, uint32_t flags = 0) {
    return Operator(tc_operator_type_quantize, 0, {}, limits, flags);
  }
  static Operator dequantize() { return Operator(tc_operator_type_dequantize); }
  // The params are the first few of scale, cap and window. `AttentionInputs` lists its operands by name.
  static Operator attention(Params params = {}, uint32_t flags = 0) {
    return Operator(tc_operator_type_attention, 0, {}, params, flags);
  }

  // Good for as long as this object is.
  tc_operator get() const noexcept {
    return {sizeof(tc_operator), type_, op_, num_axes_, axes_, num_params_, params_, flags_, 0};
  }

  // The datatype and the shape of one output.
  Result<Output> infer(Span<const ConstArray> inputs, size_t output = 0) const {
    tc_datatype datatypes[3];
    tc_shape shapes[3];
    if (output >= std::size(shapes)) return detail::no_such("output", output, std::size(shapes));
    const tc_operator op = get();
    detail::RawList<tc_array> raw;
    Status status = raw.assign(inputs);
    if (status.ok()) status = Status(tc_infer_operator(&op, inputs.size(), raw.data(), output + 1, datatypes, shapes));
    if (!status.ok()) return status;
    return Output{datatypes[output], shapes[output]};
  }

  // On the caller's memory.
  Status run(Span<const ConstArray> inputs, Span<const Array> outputs, uint32_t flags = 0,
             tc_threadpool_t threadpool = nullptr) const {
    const tc_operator op = get();
    detail::RawList<tc_array> read, written;
    Status status = read.assign(inputs);
    if (status.ok()) status = written.assign(outputs);
    if (!status.ok()) return status;
    return Status(tc_run_operator(&op, inputs.size(), read.data(), outputs.size(), written.data(), flags, threadpool));
  }

  // On tensors.
  Status apply(Span<const tc_tensor_t> inputs, Span<const tc_tensor_t> outputs, uint32_t flags = 0,
               tc_threadpool_t threadpool = nullptr) const {
    const tc_operator op = get();
    return Status(tc_apply_operator(&op, inputs.size(), inputs.data(), outputs.size(), outputs.data(), flags, threadpool));
  }

 private:
  static Operator along(tc_operator_type type, int64_t axis, uint32_t flags = 0) {
    return Operator(type, 0, {axis}, {}, flags);
  }

  tc_operator_type type_;
  uint32_t op_, flags_;
  size_t num_axes_, num_params_;
  int64_t axes_[TC_MAX_DIMS] = {};
  tc_scalar params_[2 * TC_MAX_DIMS + 1] = {};
};

// Attention's inputs, with the optional ones by name, as in `AttentionArrays(query, key, value).sinks(sinks)`.
// It converts to the list that each call takes.
template <class Operand>
class AttentionInputs {
 public:
  AttentionInputs(const Operand& query, const Operand& key, const Operand& value) noexcept : list_{query, key, value} {
    if constexpr (std::is_same_v<Operand, uint32_t>) std::fill(list_ + size_, std::end(list_), TC_NO_VALUE);
  }

  AttentionInputs& mask(const Operand& operand) noexcept { return set(3, operand); }
  AttentionInputs& lengths(const Operand& operand) noexcept { return set(4, operand); }
  AttentionInputs& sinks(const Operand& operand) noexcept { return set(5, operand); }
  AttentionInputs& slots(const Operand& operand) noexcept { return set(6, operand); }
  AttentionInputs& key_scale(const Operand& operand) noexcept { return set(7, operand); }
  AttentionInputs& value_scale(const Operand& operand) noexcept { return set(8, operand); }
  AttentionInputs& key_zero_point(const Operand& operand) noexcept { return set(9, operand); }
  AttentionInputs& value_zero_point(const Operand& operand) noexcept { return set(10, operand); }

  const Operand* data() const noexcept { return list_; }
  size_t size() const noexcept { return size_; }

 private:
  AttentionInputs& set(size_t place, const Operand& operand) noexcept {
    list_[place] = operand;
    size_ = std::max(size_, place + 1);
    return *this;
  }

  Operand list_[11];
  size_t size_ = 3;
};

// For `run` and `infer`, for `apply`, and for `Subgraph::define_operator`.
using AttentionArrays = AttentionInputs<ConstArray>;
using AttentionTensors = AttentionInputs<tc_tensor_t>;
using AttentionValues = AttentionInputs<uint32_t>;

// ---- What lambdas are given ----

namespace detail {

template <class T>
Result<Strided<T>> typed(const char* what, const tc_node_value* const* values, size_t count, size_t index) {
  if (index >= count) return no_such(what, index, count);
  return typed<T>(values[index]->data, values[index]->datatype, values[index]->layout);
}

}  // namespace detail

// A tc_run_call, with access that checks the index and the datatype.
struct RunCall : tc_run_call {
  explicit RunCall(const tc_run_call& call) noexcept : tc_run_call(call) {}

  // For a node with TC_FLAG_STRIDED_INPUTS.
  template <class T>
  Result<Strided<const T>> strided_input(size_t index) const {
    return detail::typed<const T>("input", inputs, num_inputs, index);
  }
  template <class T>
  Result<Span<const T>> input(size_t index) const {
    return detail::span_of(strided_input<T>(index));
  }
  template <class T>
  Result<Span<T>> output(size_t index) const {
    return detail::span_of(detail::typed<T>("output", outputs, num_outputs, index));
  }
};

// A tc_node_event, with access that checks the index and the datatype. A hook can read the inputs before
// the node, and the outputs after it.
struct NodeEvent : tc_node_event {
  explicit NodeEvent(const tc_node_event& event) noexcept : tc_node_event(event) {}

  template <class T>
  Result<Strided<const T>> strided_input(size_t index) const {
    return readable<T>("input", "before", inputs, num_inputs, index);
  }
  template <class T>
  Result<Strided<const T>> strided_output(size_t index) const {
    return readable<T>("output", "after", outputs, num_outputs, index);
  }

 private:
  template <class T>
  static Result<Strided<const T>> readable(const char* what, const char* when, const tc_node_value* const* values,
                                           size_t count, size_t index) {
    if (index < count && !values[index]->data && values[index]->num_elements != 0) {
      return detail::failure(tc_status_invalid_state, "%s %zu can be read only %s the node", what, index, when);
    }
    return detail::typed<const T>(what, values, count, index);
  }
};

// A tc_chunk, with access that checks the list's number and datatype.
struct Chunk : tc_chunk {
  explicit Chunk(const tc_chunk& chunk) noexcept : tc_chunk(chunk) {}

  // Empty for a NULL tensor. Ask for a const `T` unless the plan writes the list.
  template <class T>
  Result<Span<T>> list(size_t number) const {
    if (number >= num_lists) return detail::no_such("list", number, num_lists);
    if (!data[number]) return Span<T>();
    Status status = detail::require_datatype<T>(datatypes[number]);
    if (!status.ok()) return status;
    return Span<T>(static_cast<T*>(data[number]), num_elements);
  }
};

namespace detail {

// The work of a lambda that stopped is not done, whatever its code says.
inline tc_status as_failure(tc_status code) noexcept {
  return Status(code, nullptr).ok() ? tc_status_invalid_state : code;
}

// Runs a caller's lambda, and lets nothing that it throws reach the library. `explain` gets the message
// of a failure that has one.
template <bool, class Function, class Argument, class Explain>
tc_status guard(Function& function, Argument& argument, Explain explain) noexcept {
  const auto report = [&](tc_status code, const char* message) {
    explain(code, message);
    return code;
  };
#ifdef __cpp_exceptions
  try {
#endif
    using Returned = std::decay_t<decltype(function(argument))>;
    if constexpr (std::is_void_v<Returned>) {
      function(argument);
      return tc_status_success;
    } else if constexpr (std::is_same_v<Returned, tc_status>) {
      return function(argument);
    } else {
      static_assert(std::is_same_v<Returned, Status>, "the lambda must return void, Status or tc_status");
      const Status status = function(argument);
      return status.ok() ? tc_status_success : report(status.code(), status.message());
    }
#ifdef __cpp_exceptions
  } catch (const Error& error) {
    return report(as_failure(error.status().code()), error.what());
  } catch (const std::bad_alloc& error) {
    return report(tc_status_out_of_memory, error.what());
  } catch (const std::exception& error) {
    return report(tc_status_invalid_state, error.what());
  } catch (...) {
    return report(tc_status_invalid_state, "an exception that is not a std::exception");
  }
#endif
}

// A lambda that several threads call, and the first failure that it explained.
template <bool Mode, class Function>
struct Shared {
  Function& function;
  Status failure{};
  std::atomic<bool> has_failed{false};

  template <class Argument>
  tc_status call(const Argument& argument) noexcept {
    return guard<Mode>(function, argument, [&](tc_status code, const char* message) { fail(code, message); });
  }
  void fail(tc_status code, const char* message) noexcept {
    if (!has_failed.exchange(true)) failure = Status(code, message);
  }
  // Of the C function that made the calls, and has just returned `code`.
  Status outcome(tc_status code) noexcept { return has_failed ? std::move(failure) : Status(code); }
};

// The context of a custom node or of a hook.
template <bool Mode, class First, class Second>
struct Lambdas {
  First first;
  Second second;

  // Each is a C callback. Its lambda gets the call as a `Given`.
  template <class Given, class Call>
  static tc_status call_first(void* self, Call* call) noexcept {
    return forward<Given>(static_cast<Lambdas*>(self)->first, *call);
  }
  template <class Given, class Call>
  static tc_status call_second(void* self, Call* call) noexcept {
    return forward<Given>(static_cast<Lambdas*>(self)->second, *call);
  }
  static void release(void* self) noexcept { delete static_cast<Lambdas*>(self); }

  template <class Given, class Function, class Call>
  static tc_status forward(Function& function, Call& call) noexcept {
    Given given(call);
    return guard<Mode>(function, given, [&](tc_status, const char* message) {
      std::snprintf(call.message, call.message_size, "%s", message);
    });
  }
};

}  // namespace detail

// ---- Owners ----

// A namespace of its own, so that an owner as an argument does not bring the rest of `detail` into the
// lookup of the host's functions.
namespace detail::owner {

// The members that every owner has. Each is one pointer, moves but does not copy, and is NULL when empty.
template <class Raw, tc_status (*Delete)(Raw)>
class Handle {
 public:
  Handle() noexcept = default;
  // Takes the handle over.
  explicit Handle(Raw raw) noexcept : raw_(raw) {}
  Handle(Handle&& other) noexcept : raw_(other.release()) {}
  Handle& operator=(Handle&& other) noexcept {
    reset(other.release());
    return *this;
  }
  ~Handle() { reset(); }

  // Lends the handle.
  Raw get() const noexcept { return raw_; }
  operator Raw() const& noexcept { return raw_; }
  // A temporary's handle would be stale at the end of the statement.
  operator Raw() const&& = delete;
  // Gives the handle up, for the caller to delete.
  [[nodiscard]] Raw release() noexcept { return std::exchange(raw_, nullptr); }
  // Deletes the handle, and takes `raw` over.
  void reset(Raw raw = nullptr) noexcept {
    if (Raw old = std::exchange(raw_, raw)) Delete(old);
  }

 private:
  Raw raw_ = nullptr;
};

}  // namespace detail::owner

class Threadpool : public detail::owner::Handle<tc_threadpool_t, tc_delete_threadpool> {
 public:
  using Handle::Handle;

  static Result<Threadpool> create(size_t num_threads, uint32_t flags = 0) {
    return detail::fetch<Threadpool, tc_threadpool_t>(tc_create_threadpool, num_threads, flags);
  }
  static Result<Threadpool> wrap(size_t num_threads, tc_parallel_for_fn parallel_for, void* context,
                                 uint32_t flags = 0) {
    return detail::fetch<Threadpool, tc_threadpool_t>(tc_wrap_threadpool, num_threads, parallel_for, context, flags);
  }

  Result<size_t> num_threads() const { return detail::fetch<size_t>(tc_get_num_threads, get()); }
};

// Calls `task(size_t index)`, with a pool on several threads at once. It returns and throws as the lambdas
// of `Subgraph::define_custom` do. One of its failures is the result, and no task starts after one.
template <class Task, bool Mode = detail::has_exceptions>
Status parallel_for(size_t num_tasks, Task&& task, uint32_t flags = 0, tc_threadpool_t threadpool = nullptr) {
  detail::Shared<Mode, Task> shared{task};
  const tc_task_fn forward = [](void* context, size_t index) noexcept {
    auto& self = *static_cast<decltype(shared)*>(context);
    if (self.has_failed) return;
    const tc_status code = self.call(index);
    if (code != tc_status_success) self.fail(detail::as_failure(code), nullptr);
  };
  return shared.outcome(tc_parallel_for(num_tasks, forward, &shared, flags, threadpool));
}

class Storage : public detail::owner::Handle<tc_storage_t, tc_delete_storage> {
 public:
  using Handle::Handle;

  static Result<Storage> create(size_t size, const tc_allocator* allocator = nullptr, uint32_t flags = 0) {
    return detail::fetch<Storage, tc_storage_t>(tc_create_storage, size, allocator, flags);
  }
  static Result<Storage> wrap(void* data, size_t size, const tc_allocator* owner = nullptr, uint32_t flags = 0) {
    return detail::fetch<Storage, tc_storage_t>(tc_wrap_storage, data, size, owner, flags);
  }
  // Const bytes make a read-only storage.
  static Result<Storage> wrap(const void* data, size_t size, const tc_allocator* owner = nullptr, uint32_t flags = 0) {
    return wrap(const_cast<void*>(data), size, owner, flags | TC_FLAG_READ_ONLY);
  }

  Result<tc_storage_info> info() const { return detail::fetch_info<tc_storage_info>(tc_get_storage_info, get()); }
  Status reserve(size_t size) const { return Status(tc_reserve_storage(get(), size)); }
  Status rebind(void* data, size_t size) const { return Status(tc_rebind_storage(get(), data, size)); }
};

class Tensor : public detail::owner::Handle<tc_tensor_t, tc_delete_tensor> {
 public:
  using Handle::Handle;

  static Result<Tensor> create(tc_datatype datatype, const Shape& shape, const tc_tensor_options* options = nullptr) {
    return detail::fetch<Tensor, tc_tensor_t>(tc_create_tensor, datatype, shape.num_dims, shape.dims, options);
  }
  static Result<Tensor> on_storage(tc_storage_t storage, tc_datatype datatype, const tc_layout& layout,
                                   uint32_t flags = 0) {
    return detail::fetch<Tensor, tc_tensor_t>(tc_create_tensor_on_storage, storage, datatype, &layout, flags);
  }
  // A contiguous tensor on the caller's elements, which must outlive its storage. Const ones are read-only.
  template <class Range>
  static Result<Tensor> wrap(Range& range, const Shape& shape, uint32_t flags = 0) {
    return wrap(Span(range), shape, flags);
  }
  // A const temporary would bind to the reference above, and die before the tensor.
  template <class Range, class = typename Range::value_type>
  static void wrap(const Range&& range, const Shape& shape, uint32_t flags = 0) = delete;
  template <class T>
  static Result<Tensor> wrap(Span<T> elements, const Shape& shape, uint32_t flags = 0) {
    tc_layout layout{};
    Status status(tc_layout_from_format(&shape, tc_memory_format_contiguous, &layout));
    if (!status.ok()) return status;
    const Result<Storage> storage = Storage::wrap(elements.data(), elements.size() * sizeof(T));
    if (!storage.ok()) return storage.status();
    return on_storage(*storage, datatype_of<T>, layout, flags);
  }
  static Result<Tensor> from_dlpack(DLManagedTensorVersioned* managed, uint32_t flags = 0) {
    return detail::fetch<Tensor, tc_tensor_t>(tc_from_dlpack, managed, flags);
  }

  Result<DLManagedTensorVersioned*> to_dlpack(uint32_t flags = 0) const {
    return detail::fetch<DLManagedTensorVersioned*>(tc_to_dlpack, get(), flags);
  }
  Result<Tensor> view(const tc_layout& layout, uint32_t flags = 0) const {
    return detail::fetch<Tensor, tc_tensor_t>(tc_create_view, get(), &layout, flags);
  }
  Result<Storage> storage() const { return detail::fetch<Storage, tc_storage_t>(tc_get_tensor_storage, get()); }
  Result<tc_tensor_info> info() const { return detail::fetch_info<tc_tensor_info>(tc_get_tensor_info, get()); }
  Result<Shape> shape() const {
    const Result<tc_tensor_info> found = info();
    if (!found.ok()) return found.status();
    return Shape(found->layout.shape);
  }

  // The elements, until the storage grows or dies. They must be of type `T` and on the CPU, and a
  // read-only storage needs a const `T`.
  template <class T>
  Result<Strided<T>> strided() const {
    const Result<tc_tensor_info> result = info();
    if (!result.ok()) return result.status();
    const tc_tensor_info& found = *result;
    if (found.device.type != TC_DEVICE_CPU) {
      return detail::failure(tc_status_unsupported_parameter, "the elements are on a device of type %d, not the CPU",
                             found.device.type);
    }
    if (!std::is_const_v<T> && (found.flags & TC_FLAG_READ_ONLY)) {
      return Status(tc_status_invalid_state, "the elements are read-only, so their type must be const");
    }
    return detail::typed<T>(found.data, found.datatype, found.layout);
  }
  // The same for a contiguous tensor.
  template <class T>
  Result<Span<T>> data() const {
    return detail::span_of(strided<T>());
  }

  Status resize(const Shape& shape, tc_memory_format format = tc_memory_format_default) const {
    return Status(tc_resize(get(), shape.num_dims, shape.dims, format));
  }
  Status resize_output(const Shape& shape, uint32_t flags = 0) const {
    return Status(tc_resize_output(get(), shape.num_dims, shape.dims, flags));
  }
  Status resize_axis(int64_t axis, int64_t dim) const { return Status(tc_resize_axis(get(), axis, dim)); }
  Status set_strided(const tc_layout& layout) const { return Status(tc_set_strided(get(), &layout)); }
  Status set_storage(tc_storage_t storage, const tc_layout& layout) const {
    return Status(tc_set_storage(get(), storage, &layout));
  }
};

// Lends an array of owners to the `tc_foreach_` functions, without a copy.
inline tc_tensor_list tensor_list(Span<const Tensor> tensors) noexcept {
  static_assert(sizeof(Tensor) == sizeof(tc_tensor_t) && std::is_standard_layout_v<Tensor>);
  return {tensors.size(), reinterpret_cast<const tc_tensor_t*>(tensors.data())};
}

class ForeachPlan : public detail::owner::Handle<tc_foreach_plan_t, tc_delete_foreach_plan> {
 public:
  using Handle::Handle;

  static Result<ForeachPlan> create(Span<const tc_tensor_list> lists, uint32_t written_lists, uint32_t flags = 0) {
    return detail::fetch<ForeachPlan, tc_foreach_plan_t>(tc_create_foreach_plan, lists.size(), lists.data(),
                                                         written_lists, flags);
  }

  // Calls `kernel(const Chunk&)`, with a pool on several threads at once. It returns and throws as the
  // lambdas of `Subgraph::define_custom` do, and one of its failures is the result.
  template <class Kernel, bool Mode = detail::has_exceptions>
  Status run(Kernel&& kernel, size_t max_elements = 0, uint32_t flags = 0, tc_threadpool_t threadpool = nullptr) const {
    detail::Shared<Mode, Kernel> shared{kernel};
    const tc_chunk_fn forward = [](void* context, const tc_chunk* chunk) noexcept {
      return static_cast<decltype(shared)*>(context)->call(Chunk(*chunk));
    };
    return shared.outcome(tc_foreach_plan_run(get(), forward, &shared, max_elements, flags, threadpool));
  }
};

class Subgraph : public detail::owner::Handle<tc_subgraph_t, tc_delete_subgraph> {
 public:
  using Handle::Handle;

  static Result<Subgraph> create(uint32_t flags = 0) {
    return detail::fetch<Subgraph, tc_subgraph_t>(tc_create_subgraph, flags);
  }

  Result<uint32_t> define_value(tc_datatype datatype, uint32_t flags = 0) const {
    return detail::fetch<uint32_t>(tc_define_value, get(), datatype, flags);
  }
  Result<uint32_t> define_quantized_value(tc_datatype datatype, size_t num_nonbatch_dims, uint32_t flags = 0) const {
    return detail::fetch<uint32_t>(tc_define_quantized_value, get(), datatype, num_nonbatch_dims, flags);
  }
  Result<uint32_t> define_constant(tc_tensor_t tensor) const {
    return detail::fetch<uint32_t>(tc_define_constant, get(), tensor);
  }

  Status define_state(uint32_t input, uint32_t output, uint32_t flags = 0) const {
    return Status(tc_define_state(get(), input, output, flags));
  }
  // These two give a code that stands for the dim, and is not a number to do arithmetic on.
  Result<int64_t> define_integer(int64_t value = 0, uint32_t flags = 0) const {
    return detail::fetch<int64_t>(tc_define_integer, get(), value, flags);
  }
  Result<int64_t> define_dim(tc_binary_op op, int64_t a, int64_t b, uint32_t like = TC_NO_VALUE,
                             uint32_t flags = 0) const {
    return detail::fetch<int64_t>(tc_define_dim, get(), op, a, b, like, flags);
  }

  Status define_unary(tc_unary_op op, Span<const Scalar> params, uint32_t input, uint32_t output,
                      uint32_t flags = 0) const {
    return Status(tc_define_unary(get(), op, params.size(), params.data(), input, output, flags));
  }
  Status define_binary(tc_binary_op op, uint32_t a, uint32_t b, uint32_t output, uint32_t flags = 0) const {
    return Status(tc_define_binary(get(), op, a, b, output, flags));
  }
  Status define_binary_scalar(tc_binary_op op, uint32_t a, Scalar b, uint32_t output, uint32_t flags = 0) const {
    return Status(tc_define_binary_scalar(get(), op, a, b, output, flags));
  }
  Status define_operator(const Operator& op, Span<const uint32_t> inputs, Span<const uint32_t> outputs,
                         uint32_t flags = 0) const {
    const tc_operator raw = op.get();
    return Status(tc_define_operator(get(), &raw, inputs.size(), inputs.data(), outputs.size(), outputs.data(), flags));
  }
  Status define_reshape(Span<const int64_t> dims, uint32_t like, uint32_t input, uint32_t output,
                        uint32_t flags = 0) const {
    return Status(tc_define_reshape(get(), dims.size(), dims.data(), like, input, output, flags));
  }
  Status define_expand(Span<const int64_t> dims, uint32_t like, uint32_t input, uint32_t output,
                       uint32_t flags = 0) const {
    return Status(tc_define_expand(get(), dims.size(), dims.data(), like, input, output, flags));
  }
  Status define_permute(Span<const int64_t> axes, uint32_t input, uint32_t output, uint32_t flags = 0) const {
    return Status(tc_define_permute(get(), axes.size(), axes.data(), input, output, flags));
  }
  Status define_slice(int64_t axis, int64_t start, int64_t end, int64_t step, uint32_t like, uint32_t input,
                      uint32_t output, uint32_t flags = 0) const {
    return Status(tc_define_slice(get(), axis, start, end, step, like, input, output, flags));
  }
  Status define_concatenate(int64_t axis, Span<const uint32_t> inputs, uint32_t output, uint32_t flags = 0) const {
    return Status(tc_define_concatenate(get(), axis, inputs.size(), inputs.data(), output, flags));
  }
  Status define_full_like(Scalar fill, uint32_t input, uint32_t output, uint32_t flags = 0) const {
    return Status(tc_define_full_like(get(), fill, input, output, flags));
  }

  // A node of two lambdas, `reshape(tc_reshape_call&)` and `run(const RunCall&)`, which live until the
  // subgraph and its runtimes are gone. All those runtimes share them. `reshape` may be nullptr.
  //
  // Each returns void, a Status or a tc_status. What it throws becomes the failure of the runtime's call,
  // with its message: an Error keeps its code, std::bad_alloc is out_of_memory, and the rest invalid_state.
  template <class Reshape, class Run, bool Mode = detail::has_exceptions>
  Status define_custom(const char* name, Reshape on_reshape, Run on_run, Span<const uint32_t> inputs,
                       Span<const uint32_t> outputs, uint32_t flags = 0) const {
    using Node = detail::Lambdas<Mode, Reshape, Run>;
    std::unique_ptr<Node> context(new (std::nothrow) Node{std::move(on_reshape), std::move(on_run)});
    if (!context) return Status(tc_status_out_of_memory, "there is no memory for the node's lambdas");
    tc_custom_node node{};
    node.struct_size = sizeof node;
    node.context = context.get();
    node.name = name;
    if constexpr (!std::is_null_pointer_v<Reshape>) node.reshape = Node::template call_first<tc_reshape_call&>;
    node.run = Node::template call_second<const RunCall>;
    node.release = Node::release;
    Status status(tc_define_custom(get(), &node, inputs.size(), inputs.data(), outputs.size(), outputs.data(), flags));
    if (status.ok()) static_cast<void>(context.release());
    return status;
  }

  Status set_value_name(uint32_t id, const char* name) const { return Status(tc_set_value_name(get(), id, name)); }
  Status set_node_name(uint32_t output, const char* name) const {
    return Status(tc_set_node_name(get(), output, name));
  }
  Result<std::string> dot(uint32_t flags = 0) const { return detail::fetch_text(tc_write_subgraph_dot, get(), flags); }
};

// An external value and the caller's elements for it, which must outlive the binding, as in `{x, vector}`.
// Without strides the value is contiguous, whatever its shape becomes.
class Binding {
  template <class Range>
  using Element = std::remove_pointer_t<decltype(std::data(std::declval<Range&>()))>;

 public:
  // `size` is the bytes of room.
  Binding(uint32_t id, const void* data, size_t size, tc_datatype datatype,
          const std::optional<Shape>& strides = {}) noexcept
      : id_(id), data_(data), size_(size), datatype_(datatype), strides_(strides) {}
  Binding(uint32_t id, void* data, size_t size, tc_datatype datatype, const std::optional<Shape>& strides = {}) noexcept
      : id_(id), data_(data), size_(size), datatype_(datatype), strides_(strides), is_const_(false) {}
  // For `id | TC_ID_PARAMS` the elements are `tc_quantization_params`.
  template <class T>
  Binding(uint32_t id, Span<T> elements) noexcept
      : Binding(id, elements.data(), elements.size() * sizeof(T), datatype_for<std::remove_const_t<T>>()) {}
  template <class T>
  Binding(uint32_t id, Span<T> elements, const Shape& strides) noexcept : Binding(id, elements) {
    strides_ = strides;
  }
  template <class Range, class T = Element<Range>>
  Binding(uint32_t id, Range& range) : Binding(id, Span<T>(range)) {}
  template <class Range, class T = Element<Range>>
  Binding(uint32_t id, Range& range, const Shape& strides) : Binding(id, Span<T>(range), strides) {}
  // A const temporary would bind to the references above, and die before the run.
  template <class Range, class = typename Range::value_type>
  Binding(uint32_t id, const Range&& range) = delete;
  template <class Range, class = typename Range::value_type>
  Binding(uint32_t id, const Range&& range, const Shape& strides) = delete;

 private:
  friend class ExternalValue;
  friend class Runtime;

  // Params have no datatype.
  static constexpr tc_datatype params{};
  template <class T>
  static constexpr tc_datatype datatype_for() noexcept {
    if constexpr (std::is_same_v<T, tc_quantization_params>) {
      return params;
    } else {
      return datatype_of<T>;
    }
  }

  Result<tc_external_value> checked(tc_runtime_t runtime) const {
    const auto id = static_cast<unsigned>(id_ & ~TC_ID_PARAMS);
    const Result<tc_value_info> value = detail::fetch_info<tc_value_info>(tc_get_value_info, runtime, id);
    if (!value.ok()) return value.status();
    const tc_datatype needed = id == id_ ? value->datatype : params;
    if (is_typed_ && datatype_ != needed && datatype_ != detail::stored_as(needed)) {
      const auto name = [](tc_datatype type) { return type == params ? "quantization params" : detail::name_of(type); };
      return detail::failure(tc_status_invalid_parameter, "the buffer for value %u must hold %s, not %s", id,
                             name(needed), name(datatype_));
    }
    const bool is_external = value->flags & (TC_FLAG_EXTERNAL_INPUT | TC_FLAG_EXTERNAL_OUTPUT);
    if (is_const_ && is_external && !(value->flags & TC_FLAG_READ_ONLY)) {
      return detail::failure(tc_status_invalid_parameter, "value %u is %s, so its buffer cannot be const", id,
                             value->flags & TC_FLAG_EXTERNAL_OUTPUT ? "an output" : "state");
    }
    if (strides_) {
      const Result<Shape> shape = detail::fetch<Shape>(tc_get_value_shape, runtime, id_);
      if (!shape.ok()) return shape.status();
      if (strides_->num_dims != shape->num_dims) {
        return detail::failure(tc_status_invalid_parameter, "%zu strides do not suit the %zu dims of value %u",
                               strides_->num_dims, shape->num_dims, id);
      }
    }
    return tc_external_value{id_, const_cast<void*>(data_), size_, strides_ ? strides_->dims : nullptr};
  }

  uint32_t id_;
  const void* data_;
  size_t size_;
  tc_datatype datatype_;
  std::optional<Shape> strides_;
  bool is_const_ = true;
  bool is_typed_ = true;
};

// What `external_value` makes: a binding that `Runtime::setup` takes, and checks.
class ExternalValue {
  template <class T, class = void>
  struct IsTyped : std::is_same<T, tc_quantization_params> {};
  template <class T>
  struct IsTyped<T, std::void_t<decltype(DatatypeOf<T>::value)>> : std::true_type {};

 public:
  // Elements of a type that has no DatatypeOf, such as std::byte, are bytes that suit any value.
  template <class T>
  explicit ExternalValue(uint32_t id, Span<T> elements) noexcept
      : binding_(id, elements.data(), elements.size() * sizeof(T), tc_datatype{}) {
    using Element = std::remove_const_t<T>;
    binding_.is_typed_ = IsTyped<Element>::value;
    if constexpr (IsTyped<Element>::value) binding_.datatype_ = Binding::datatype_for<Element>();
  }

  // C's struct has no place for the type of the elements, nor for their `const`.
  operator tc_external_value() const noexcept {
    return {binding_.id_, const_cast<void*>(binding_.data_), binding_.size_, nullptr};
  }

 private:
  friend class Runtime;

  Binding binding_;
};

// Binds all of an array, which must outlive the binding, to a contiguous external value.
template <class Range>
ExternalValue external_value(uint32_t id, Range& range) {
  return ExternalValue(id, Span(range));
}

class Runtime : public detail::owner::Handle<tc_runtime_t, tc_delete_runtime> {
 public:
  using Handle::Handle;

  static Result<Runtime> create(tc_subgraph_t subgraph, const tc_runtime_options* options = nullptr) {
    return detail::fetch<Runtime, tc_runtime_t>(tc_create_runtime, subgraph, options);
  }

  Status reshape_external_value(uint32_t id, const Shape& shape) const {
    return Status(tc_reshape_external_value(get(), id, shape.num_dims, shape.dims));
  }
  Status set_slice_bounds(uint32_t output, int64_t start, int64_t end) const {
    return Status(tc_set_slice_bounds(get(), output, start, end));
  }
  Status set_integer(int64_t dim, int64_t value) const { return Status(tc_set_integer(get(), dim, value)); }
  Status reset_plan(uint32_t flags = 0) const { return Status(tc_reset_plan(get(), flags)); }
  Status set_workspace(tc_storage_t storage) const { return Status(tc_set_workspace(get(), storage)); }

  // When a setup must come next, the status is `ok` and its code is reallocation_required.
  Status reshape() const { return Status(tc_reshape_runtime(get())); }
  Status setup(Span<const tc_external_value> values) const {
    return Status(tc_setup_runtime(get(), values.size(), values.data()));
  }
  // These two make the checks of `bind`.
  Status setup(Span<const ExternalValue> values) const {
    return setup_checked(values, [&](const ExternalValue& value) { return value.binding_.checked(get()); });
  }
  Status setup(std::initializer_list<ExternalValue> values) const { return setup(Span<const ExternalValue>(values)); }
  // A setup that first refuses elements of another datatype than the value's, const ones that the runtime
  // would write, and strides of another number than the dims.
  Status bind(Span<const Binding> bindings) const {
    return setup_checked(bindings, [&](const Binding& binding) { return binding.checked(get()); });
  }
  Status invoke(tc_threadpool_t threadpool = nullptr) const { return Status(tc_invoke_runtime(get(), threadpool)); }

  // A hook of two lambdas that take a `const NodeEvent&`, which live until it is replaced or the runtime is
  // gone. Either may be nullptr. They return and throw as the lambdas of `Subgraph::define_custom` do.
  template <class Before, class After, bool Mode = detail::has_exceptions>
  Status set_node_hook(Before before, After after, uint32_t flags = 0) const {
    using Hook = detail::Lambdas<Mode, Before, After>;
    std::unique_ptr<Hook> context(new (std::nothrow) Hook{std::move(before), std::move(after)});
    if (!context) return Status(tc_status_out_of_memory, "there is no memory for the hook's lambdas");
    tc_node_hook hook{};
    hook.struct_size = sizeof hook;
    hook.context = context.get();
    if constexpr (!std::is_null_pointer_v<Before>) hook.before = Hook::template call_first<const NodeEvent>;
    if constexpr (!std::is_null_pointer_v<After>) hook.after = Hook::template call_second<const NodeEvent>;
    hook.release = Hook::release;
    Status status(tc_set_node_hook(get(), &hook, flags));
    if (status.ok()) static_cast<void>(context.release());
    return status;
  }
  Status remove_node_hook(uint32_t flags = 0) const { return Status(tc_set_node_hook(get(), nullptr, flags)); }

  Result<tc_value_info> value_info(uint32_t id) const {
    return detail::fetch_info<tc_value_info>(tc_get_value_info, get(), id);
  }
  Result<Shape> value_shape(uint32_t id) const { return detail::fetch<Shape>(tc_get_value_shape, get(), id); }
  Result<size_t> workspace_size() const { return detail::fetch<size_t>(tc_get_workspace_size, get()); }
  Result<size_t> workspace_lower_bound() const { return detail::fetch<size_t>(tc_get_workspace_lower_bound, get()); }
  Result<std::string> workspace_svg(uint32_t flags = 0) const {
    return detail::fetch_text(tc_write_workspace_svg, get(), flags);
  }

 private:
  template <class Item, class Check>
  Status setup_checked(Span<const Item> items, Check check) const {
    detail::RawList<tc_external_value> values;
    Status status = values.assign(items, check);
    if (!status.ok()) return status;
    return Status(tc_setup_runtime(get(), items.size(), values.data()));
  }
};

// ---- Elementwise operators on tensors ----

inline Status fill(tc_tensor_t tensor, Scalar value, uint32_t flags = 0, tc_threadpool_t threadpool = nullptr) {
  return Status(tc_fill(tensor, value, flags, threadpool));
}

inline Status full_like(tc_tensor_t input, Scalar value, tc_memory_format format, tc_tensor_t output,
                        uint32_t flags = 0, tc_threadpool_t threadpool = nullptr) {
  return Status(tc_full_like(input, value, format, output, flags, threadpool));
}

inline Status copy(tc_tensor_t input, tc_tensor_t output, uint32_t flags = 0, tc_threadpool_t threadpool = nullptr) {
  return Status(tc_copy(input, output, flags, threadpool));
}

inline Status unary(tc_unary_op op, Span<const Scalar> params, tc_tensor_t input, tc_tensor_t output,
                    uint32_t flags = 0, tc_threadpool_t threadpool = nullptr) {
  static_assert(sizeof(Scalar) == sizeof(tc_scalar));
  return Status(tc_unary(op, params.size(), params.data(), input, output, flags, threadpool));
}

inline Status binary(tc_binary_op op, tc_tensor_t a, tc_tensor_t b, tc_tensor_t output, uint32_t flags = 0,
                     tc_threadpool_t threadpool = nullptr) {
  return Status(tc_binary(op, a, b, output, flags, threadpool));
}

inline Status binary_scalar(tc_binary_op op, tc_tensor_t a, Scalar b, tc_tensor_t output, uint32_t flags = 0,
                            tc_threadpool_t threadpool = nullptr) {
  return Status(tc_binary_scalar(op, a, b, output, flags, threadpool));
}

}  // namespace tensorcore

#endif  // TENSORCORE_HPP
