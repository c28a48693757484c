// Two Rust runtimes in one program keep their own allocators and panic hooks.
#include "check.h"

void other_set_hook(void);
size_t other_allocations(void);
size_t other_panic(void);

int main(void) {
  other_set_hook();
  size_t before = other_allocations();
  tc_tensor_t tensor;
  check(tc_create_tensor(tc_datatype_fp32, 1, (int64_t[]){10000}, NULL, &tensor));
  check(tc_fill(tensor, tc_scalar_int(3), 0, NULL));
  EXPECT(((float*)describe(tensor).data)[9999] == 3);
  check(tc_delete_tensor(tensor));
  EXPECT(other_allocations() == before);
  EXPECT(other_panic() == 1 && other_allocations() > before);
  return EXIT_SUCCESS;
}
