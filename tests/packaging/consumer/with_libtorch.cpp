// One process with libtorch: each library computes on the other's tensor.
#include <ATen/DLConvertor.h>
#include <tensorcore.h>

#include <stdexcept>

static void check(tc_status status) {
  if (status != tc_status_success) throw std::runtime_error(tc_get_last_error());
}

int main() {
  at::Tensor input = at::randn({300, 500}).t();
  tc_tensor_t borrowed, sum;
  tc_threadpool_t pool;
  DLManagedTensorVersioned* result;
  const int64_t empty = 0;
  check(tc_create_threadpool(2, 0, &pool));
  check(tc_from_dlpack(at::toDLPackVersioned(input), 0, &borrowed));
  check(tc_create_tensor(tc_datatype_fp32, 1, &empty, nullptr, &sum));
  check(tc_binary(tc_binary_op_add, borrowed, borrowed, sum, 0, pool));
  check(tc_to_dlpack(sum, 0, &result));
  check(tc_delete_tensor(sum));
  check(tc_delete_tensor(borrowed));
  check(tc_delete_threadpool(pool));
  return at::equal(at::fromDLPackVersioned(result), input + input) ? EXIT_SUCCESS : EXIT_FAILURE;
}
