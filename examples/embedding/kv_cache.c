// A key cache of [heads, tokens, head size] that grows along its middle axis, a token at a time.
#include "../check.h"

enum { NUM_HEADS = 4, HEAD_SIZE = 8, TOKEN_AXIS = 1, RESERVED = 64 };

static void append(tc_tensor_t cache, tc_tensor_t key) {
  check(tc_resize_axis(cache, TOKEN_AXIS, describe(cache).layout.shape.dims[TOKEN_AXIS] + 1));
  // Growth may move the cache to a new storage, so views are made after it.
  tc_layout layout = describe(cache).layout;
  tc_tensor_t slot;
  check(tc_layout_select(&layout, TOKEN_AXIS, -1, &layout));
  check(tc_create_view(cache, &layout, 0, &slot));
  check(tc_copy(key, slot, 0, NULL));
  check(tc_delete_tensor(slot));
}

int main(void) {
  tc_tensor_t cache, key;
  check(tc_create_tensor(tc_datatype_fp32, 2, (int64_t[]){NUM_HEADS, HEAD_SIZE}, NULL, &key));
  // Shrinking keeps the strides and the storage, so this reserves room.
  check(tc_create_tensor(tc_datatype_fp32, 3, (int64_t[]){NUM_HEADS, RESERVED, HEAD_SIZE}, NULL, &cache));
  void* reserved = describe(cache).data;
  check(tc_resize_axis(cache, TOKEN_AXIS, 0));

  for (int token = 0; token < 1000; token++) {
    check(tc_fill(key, tc_scalar_int(token), 0, NULL));
    append(cache, key);
    EXPECT(token >= RESERVED || describe(cache).data == reserved);
  }
  check(tc_resize_axis(cache, TOKEN_AXIS, 990));  // takes back ten tokens, as after a rejected draft

  // There are gaps between the heads: attention must use the strides.
  tc_tensor_info info = describe(cache);
  const int64_t* strides = info.layout.strides;
  for (int token = 0; token < 990; token++) EXPECT(((float*)info.data)[3 * strides[0] + token * strides[1]] == token);

  check(tc_delete_tensor(key));
  check(tc_delete_tensor(cache));
  return EXIT_SUCCESS;
}
