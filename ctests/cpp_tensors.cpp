// tensorcore.hpp: failures, owners, shapes and typed elements.
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "check.hpp"

template <class... Owner>
constexpr bool are_owners =
    (... && (sizeof(Owner) == sizeof(void*) && !std::is_copy_constructible_v<Owner> &&
             !std::is_copy_assignable_v<Owner> && std::is_nothrow_move_constructible_v<Owner> &&
             std::is_nothrow_move_assignable_v<Owner>));
static_assert(are_owners<Storage, Tensor, Threadpool, ForeachPlan, Subgraph, Runtime>);
static_assert(std::is_convertible_v<const Tensor&, tc_tensor_t>);
static_assert(!std::is_convertible_v<Tensor, tc_tensor_t>, "a temporary's handle would be stale");
static_assert(!std::is_convertible_v<tc_tensor_t, Tensor>, "ownership is only taken explicitly");
static_assert(!std::is_convertible_v<const Storage&, tc_tensor_t>);
static_assert(!std::is_convertible_v<const std::vector<float>&, Span<float>>);

struct Half {
  uint16_t bits;
};
template <>
struct tensorcore::DatatypeOf<Half> : std::integral_constant<tc_datatype, tc_datatype_fp16> {};

static bool is_alive(tc_tensor_t tensor) {
  tc_tensor_info info{};
  info.struct_size = sizeof info;
  return tc_get_tensor_info(tensor, &info) == tc_status_success;
}

static Tensor floats(const Shape& shape) { return Tensor::create(tc_datatype_fp32, shape).value(); }

TEST(an_owner_deletes_its_handle_when_it_ends_or_gets_another) {
  tc_tensor_t second = nullptr;
  {
    Tensor a = floats({1}), b = floats({2});
    const tc_tensor_t first = a.get();
    second = b.get();
    a = std::move(b);
    CHECK(!is_alive(first) && a.get() == second && !b);
    Tensor& same = a;
    a = std::move(same);
    const Tensor c(std::move(a));
    CHECK(is_alive(second) && c.get() == second && !a);
    FAILURE(invalid_parameter, "tc_resize", a.resize({3}));
  }
  CHECK(!is_alive(second));
}

TEST(a_released_handle_is_the_callers) {
  const tc_tensor_t raw = floats({1}).release();
  CHECK(is_alive(raw));
  Tensor again(raw);
  again.reset();
  CHECK(!is_alive(raw) && !again);
}

TEST(a_status_keeps_its_message_through_later_failures_and_copies) {
  const Result<Tensor> negative = Tensor::create(tc_datatype_fp32, {-7});
  Status copy = floats({1}).resize_axis(5, 1);
  FAILURE(invalid_parameter, "tc_resize_axis", copy);
  copy = negative.status();
  FAILURE(invalid_parameter, "-7", negative);
  FAILURE(invalid_parameter, "-7", copy);
  CHECK(Status().ok() && Status(tc_status_reallocation_required).ok());
  FAILURE(invalid_state, "no value", Result<int>(Status()));
}

#ifdef __cpp_exceptions
TEST(the_value_of_a_failure_throws) {
  Status caught;
  try {
    floats({-7});
  } catch (const Error& error) {
    CHECK(strstr(error.what(), "tc_create_tensor") != nullptr);
    caught = error.status();
  }
  FAILURE(invalid_parameter, "-7", caught);
}
#else
TEST(the_value_of_a_failure_prints_and_aborts) {
  int ends[2], outcome = 0;
  CHECK(pipe(ends) == 0);
  const pid_t child = fork();
  if (child == 0) {
    const rlimit no_core{0, 0};
    setrlimit(RLIMIT_CORE, &no_core);
    dup2(ends[1], STDERR_FILENO);
    floats({-7});
    _exit(0);
  }
  close(ends[1]);
  CHECK(waitpid(child, &outcome, 0) == child && WIFSIGNALED(outcome) && WTERMSIG(outcome) == SIGABRT);
  char printed[256] = "";
  CHECK(read(ends[0], printed, sizeof printed - 1) > 0 && strstr(printed, "tensorcore: tc_create_tensor"));
  close(ends[0]);
}
#endif

TEST(shapes_come_from_braces_and_arrays) {
  const Shape shape = floats({2, 0, 5}).shape().value();
  CHECK(shape == Shape{2, 0, 5} && shape != Shape{2, 0} && shape != Shape{2, 0, 6});
  CHECK(shape[0] == 2 && shape[-1] == 5);
  CHECK(floats({}).shape().value().num_dims == 0 && floats({0}).shape().value() == Shape{0});
  CHECK(floats(std::vector<int64_t>{4, 3}).shape().value() == std::array<int64_t, 2>{4, 3});
  CHECK(floats(std::vector<int64_t>(TC_MAX_DIMS, 1)).shape().value().num_dims == TC_MAX_DIMS);
  FAILURE(unsupported_parameter, "1000", Tensor::create(tc_datatype_fp32, std::vector<int64_t>(1000, 1)));
  Shape product;
  const Shape a{7, 2, 3}, b{3, 4};
  OK(tc_shape_matmul(&a, &b, &product));
  CHECK(product == Shape{7, 2, 4});
}

template <class... T>
static bool sizes_agree() {
  size_t size = 0;
  return (... && (tc_get_element_size(datatype_of<T>, &size) == tc_status_success && size == sizeof(T)));
}

TEST(elements_are_given_only_as_their_own_type) {
  CHECK(sizes_agree<bool, uint8_t, uint16_t, uint32_t, uint64_t, int8_t, int16_t, int32_t, int64_t, Half, float,
                    double, std::complex<float>, std::complex<double>>());
  FAILURE(invalid_parameter, "the elements are fp32, not int32", floats({2}).data<int32_t>());
  FAILURE(invalid_parameter, "not complex128", floats({2}).strided<std::complex<double>>());
  FAILURE(invalid_parameter, "tc_get_tensor_info", Tensor().data<float>());
  CHECK(floats({3, 0}).data<float>().value().empty());
  const Tensor halves = Tensor::create(tc_datatype_fp16, {}).value();
  fill(halves, 1).check();
  CHECK(halves.data<Half>().value()[0].bits == 0x3c00);
}

TEST(wrapped_elements_are_shared_and_const_ones_are_read_only) {
  std::vector<float> values{1, 2, 3, 4};
  const Tensor writable = Tensor::wrap(values, {2, 2}).value();
  CHECK(writable.data<float>().value().data() == values.data());
  const Tensor constant = Tensor::wrap(std::as_const(values), {4}).value();
  FAILURE(invalid_state, "read-only", constant.data<float>());
  FAILURE(invalid_state, "read-only", fill(constant, 0));
  fill(writable, 2.5).check();
  CHECK(holds<float>(constant, {2.5, 2.5, 2.5, 2.5}));
  FAILURE(invalid_parameter, "20 bytes", Tensor::wrap(Span(values), {5}));
}

TEST(elements_on_another_device_are_refused) {
  float unused[2] = {};
  tc_allocator owner{};
  owner.struct_size = sizeof owner;
  owner.device = {2, 0};
  const Storage storage = Storage::wrap(unused, sizeof unused, &owner).value();
  const Tensor tensor = Tensor::on_storage(storage, tc_datatype_fp32, {Shape{2}, {1}, 0}).value();
  FAILURE(unsupported_parameter, "device of type 2", tensor.data<const float>());
}

TEST(a_strided_view_is_indexed_with_checks) {
  std::array<int32_t, 6> values{0, 1, 2, 3, 4, 5};
  const Tensor view = Tensor::wrap(Span(values), {2, 3}).value().view({Shape{2, 2}, {1, 3}, 1}).value();
  FAILURE(invalid_parameter, "not contiguous", view.data<int32_t>());
  const Strided<int32_t> elements = view.strided<int32_t>().value();
  CHECK(*elements.at({0, 0}).value() == 1 && *elements.at({0, 1}).value() == 4 && *elements.at({-1, -1}).value() == 5);
  FAILURE(invalid_parameter, "2", elements.at({0, 2}));
  FAILURE(invalid_parameter, "1 indices do not suit 2 dims", elements.at({0}));
}

TEST(tensors_resize_and_move_between_storages) {
  const Tensor tensor = floats({1, 2});
  fill(tensor, 7).check();
  tensor.resize_axis(1, 3).check();
  CHECK(tensor.shape().value() == Shape{1, 3} && tensor.data<float>().value()[1] == 7);
  tensor.resize({1, 2, 2, 2}, tc_memory_format_channels_last).check();
  CHECK(tensor.info().value().layout.strides[1] == 1);
  FAILURE(invalid_parameter, "tc_resize_output", tensor.resize_output({5}, TC_FLAG_STRICT_OUTPUT));

  const Storage storage = Storage::create(8).value();
  storage.reserve(40).check();
  tensor.set_storage(storage, {Shape{2}, {1}, 0}).check();
  tensor.set_strided({Shape{3}, {2}, 1}).check();
  CHECK(tensor.storage().value().info().value().size == 40);
  CHECK(tensor.strided<float>().value().data == static_cast<float*>(storage.info().value().data) + 1);

  float before[1] = {1}, after[1] = {2};
  const Span named(before);
  const Tensor follower = Tensor::wrap(named, {1}).value();
  follower.storage().value().rebind(after, sizeof after).check();
  CHECK(holds<float>(Tensor::from_dlpack(follower.to_dlpack().value()).value(), {2}));
}

TEST(scalars_keep_the_kind_of_their_number) {
  CHECK(Scalar(true).kind == tc_scalar_kind_bool && Scalar(-1).kind == tc_scalar_kind_int);
  CHECK(Scalar(UINT64_MAX).kind == tc_scalar_kind_uint && Scalar(UINT64_MAX).integer == -1);
  CHECK(Scalar(0.5f).kind == tc_scalar_kind_float && Scalar(std::complex<float>(1, 2)).imag == 2);
}

TEST(operators_take_owners) {
  float values[] = {-2, 0.5, 3};
  const Tensor x = Tensor::wrap(Span(values), {3}).value(), y = floats({0});
  const Threadpool pool = Threadpool::create(2).value();
  unary(tc_unary_op_clamp, {-1, 1.0}, x, y, 0, pool).check();
  CHECK(holds<float>(y, {-1, 0.5, 1}));
  binary(tc_binary_op_subtract, x, y, y).check();
  binary_scalar(tc_binary_op_multiply, y, 2, y).check();
  copy(y, x).check();
  full_like(x, 9, tc_memory_format_default, y).check();
  CHECK(holds<float>(x, {-2, 0, 4}) && holds<float>(y, {9, 9, 9}));
}
