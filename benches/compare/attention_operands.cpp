// The operands of attention, and tensorcore's call on each kind of cache.
#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>

#include "attention.hpp"
#include "contestants.hpp"
#include "limits.hpp"
#include "random.hpp"
#include "text.hpp"

namespace {

// Keys and values are int8 times this, so that every kind of cache holds them exactly.
constexpr float step = 1.0f / 128;
constexpr int64_t page_tokens = 16, q8_0_width = 32, q8_0_size = 34;
// What a loop cycles through to read from memory: several times a core's share of any last-level cache.
constexpr size_t cycled_bytes = 256 << 20;

Array new_steps(const Dims& dims) {
  Array array = randomized(new_array(tc_datatype_fp32, dims), {-127, 127});
  auto values = static_cast<float*>(array.data);
  std::transform(values, values + num_elements(dims), values, [](float value) { return int(value) * step; });
  return array;
}

Array new_mask(const Problem& problem) {
  auto [heads, key_heads, queries, keys, width, hiding, num_seen, batch] = problem;
  if (hiding == Hiding::none || hiding == Hiding::causal) return {};
  if (hiding == Hiding::bias) return randomized(new_array(tc_datatype_fp32, {1, heads, queries, keys}), {-1, 1});
  int64_t rows = hiding == Hiding::tail ? 1 : queries;
  Array mask = new_array(tc_datatype_fp32, {1, 1, rows, keys});
  for (int64_t row = 0; row < rows; row++) {
    int64_t end = hiding == Hiding::tail ? num_seen : keys - queries + row + 1;
    for (int64_t key = 0; key < keys; key++)
      static_cast<float*>(mask.data)[row * keys + key] = key < end ? 0 : -INFINITY;
  }
  return mask;
}

Array new_slots(int64_t keys, bool is_shuffled) {
  Dims pages((keys + page_tokens - 1) / page_tokens);
  std::iota(pages.begin(), pages.end(), 0);
  if (is_shuffled) Random(1).shuffle(pages);
  Array slots = new_array(tc_datatype_int32, {keys});
  for (int64_t key = 0; key < keys; key++) {
    static_cast<int32_t*>(slots.data)[key] = pages[key / page_tokens] * page_tokens + key % page_tokens;
  }
  return slots;
}

// A cache's keys or values. Its scales lie in the same stretch of memory.
struct Stored {
  Array bytes, elements, scales = {};

  Stored duplicate() const {
    Stored copy = *this;
    copy.bytes = new_array(tc_datatype_uint8, bytes.dims);
    memcpy(copy.bytes.data, bytes.data, bytes.size);
    ptrdiff_t distance = static_cast<char*>(copy.bytes.data) - static_cast<char*>(bytes.data);
    for (Array* part : {&copy.elements, &copy.scales}) {
      if (part->data) part->data = static_cast<char*>(part->data) + distance;
    }
    return copy;
  }
};

// Its rows are `row_size` bytes apart, and `row_dims` and `row_strides` describe one.
Array rows_in(const Array& bytes, size_t offset, tc_datatype datatype, Dims dims, const Cache& cache, int64_t row_size,
              const Dims& row_dims, const Dims& row_strides) {
  dims.back() = row_size / element_size(datatype);
  Dims strides = cache.has_tokens_outside ? strides_with_tokens_outside(dims) : contiguous_strides(dims);
  dims.pop_back();
  strides.pop_back();
  dims.insert(dims.end(), row_dims.begin(), row_dims.end());
  strides.insert(strides.end(), row_strides.begin(), row_strides.end());
  return {datatype, dims, strides, static_cast<char*>(bytes.data) + offset, bytes.size - offset, {}};
}

Stored new_stored(const Dims& dims, const Cache& cache) {
  int64_t width = dims.back(), rows = num_elements(dims) / width;
  if (cache.element == Element::q8_0) {
    int64_t blocks = width / q8_0_width, row_size = blocks * q8_0_size;
    Array bytes = new_array(tc_datatype_uint8, {rows * row_size});
    return {bytes, rows_in(bytes, 2, tc_datatype_int8, dims, cache, row_size, {blocks, q8_0_width}, {q8_0_size, 1}),
            rows_in(bytes, 0, tc_datatype_fp16, dims, cache, row_size, {blocks, 1}, {q8_0_size / 2, 1})};
  }
  if (cache.element == Element::int8_by_token) {
    Array bytes = new_array(tc_datatype_uint8, {rows * (width + 4)});
    return {bytes, rows_in(bytes, 0, tc_datatype_int8, dims, cache, width, {1, width}, {width, 1}),
            rows_in(bytes, rows * width, tc_datatype_fp32, dims, cache, 4, {1, 1}, {1, 1})};
  }
  tc_datatype datatype = cache.element == Element::fp32   ? tc_datatype_fp32
                         : cache.element == Element::fp16 ? tc_datatype_fp16
                                                          : tc_datatype_bf16;
  int64_t row_size = width * element_size(datatype);
  Array bytes = new_array(tc_datatype_uint8, {rows * row_size});
  return {bytes, rows_in(bytes, 0, datatype, dims, cache, row_size, {width}, {1})};
}

Stored store(const Array& source, const Cache& cache, const Array& slots) {
  Stored stored = new_stored(source.dims, cache);
  Array placed = new_array(tc_datatype_fp32, source.dims);
  int64_t keys = source.dims[2], width = source.dims[3];
  float factor = stored.scales.data ? 1 / step : 1;
  for (int64_t row = 0; row < num_elements(source.dims) / width; row++) {
    auto from = static_cast<const float*>(source.data) + row * width;
    auto to =
        static_cast<float*>(placed.data) + (row - row % keys + static_cast<int32_t*>(slots.data)[row % keys]) * width;
    std::transform(from, from + width, to, [&](float value) { return value * factor; });
  }
  placed.dims = stored.elements.dims;
  placed.strides = contiguous_strides(placed.dims);
  copying(placed, stored.elements)(1);
  if (stored.scales.data) copying(randomized(new_array(tc_datatype_fp32, {1}), {step, step}), stored.scales)(1);
  return stored;
}

}  // namespace

std::string Problem::name() const {
  std::string name = text("%ld/%ld, %ld, %ld, %ld", heads, key_heads, queries, keys, width);
  if (batch > 1) name = text("%ld x ", batch) + name;
  switch (hiding) {
    case Hiding::causal: return name + ", causal";
    case Hiding::causal_mask: return name + ", causal mask";
    case Hiding::tail: return name + text(", mask of %ld", num_seen);
    case Hiding::bias: return name + ", bias";
    default: return name;
  }
}

double Problem::flops() const {
  bool is_causal = hiding == Hiding::causal || hiding == Hiding::causal_mask;
  double mean_seen = is_causal ? keys - (queries - 1) / 2.0 : hiding == Hiding::tail ? num_seen : keys;
  return 4.0 * batch * heads * queries * mean_seen * width;
}

// The scores have a standard deviation of about 1.
Attention::Attention(const Problem& problem)
    : problem(problem),
      query(new_steps({problem.batch, problem.heads, problem.queries, problem.width})),
      key(new_steps({problem.batch, problem.key_heads, problem.keys, problem.width})),
      value(new_steps(key.dims)),
      y(new_array(tc_datatype_fp32, query.dims)),
      mask(new_mask(problem)) {
  auto values = static_cast<float*>(query.data);
  std::transform(values, values + num_elements(query.dims), values, [](float value) { return 3 * value; });
}

CachedAttention attend(const Attention& work, const Cache& cache) {
  Array slots = new_slots(work.problem.keys, cache.is_paged);
  std::vector<std::pair<Stored, Stored>> copies = {{store(work.key, cache, slots), store(work.value, cache, slots)}};
  size_t size = 2 * copies[0].first.bytes.size;
  while (cache.is_in_memory && copies.size() * size < cycled_bytes) {
    copies.push_back({copies[0].first.duplicate(), copies[0].second.duplicate()});
  }
  std::vector<Loop> calls;
  for (const auto& [key, value] : copies) {
    Arrays inputs = {work.query, key.elements, value.elements, work.mask, {}, {}, cache.is_paged ? slots : Array{},
                     key.scales, value.scales};
    while (!inputs.back().data) inputs.pop_back();
    uint32_t flags = work.problem.hiding == Hiding::causal ? TC_FLAG_CAUSAL : 0;
    calls.push_back(ours::on_arrays({Kind::attention, 0, {}, inputs, work.y, {}, flags}));
  }
  // The two loops share their place in the cycle, so that neither finds what the other has just read.
  auto next = [turn = std::make_shared<size_t>(), count = copies.size()] { return ++*turn % count; };
  Loop plain_read = repeat([=] {
    const auto& [key, value] = copies[next()];
    read_both(key.bytes.data, value.bytes.data, key.bytes.size);
  });
  return {calls.size() == 1 ? calls[0] : repeat([=] { calls[next()](1); }), plain_read, double(size)};
}

Dims strides_with_tokens_outside(const Dims& dims) {
  return {dims[1] * dims[2] * dims[3], dims[3], dims[1] * dims[3], 1};
}

Loop copying(const Array& from, const Array& to) { return libtorch::operation({Kind::copy, 0, {}, {from}, to}); }

Array copy_of(const Array& array, tc_datatype datatype, const Dims& dims, const Dims& strides) {
  Array copy = new_array(datatype, dims, strides);
  copying(array, copy)(1);
  return copy;
}
