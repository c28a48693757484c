// Attention and the caches of language models. The bad arguments here are those that the stock kernels survive;
// behaviour.cpp has the others.

#include <algorithm>

#include "cases.hpp"

namespace {

struct Sizes {
  int64_t batch, queries, keys, key_heads, heads, width, start;

  explicit Sizes(Draw& d) {
    const int64_t count = d.shape(1, 1)[0];
    const bool is_large = count > 128;
    batch = d.between(1, 2), key_heads = is_large ? 2 : d.between(1, 3), heads = key_heads * d.pick({3, 1, 2});
    width = is_large ? 64 : d.pick({8, 1, 5, 32, 80, 136});
    // The stock kernels take 512 keys at a time.
    keys = is_large ? count / 128 : d.sometimes(12) ? d.between(510, 600) : std::max<int64_t>(count, 1);
    queries = d.sometimes() ? 1 : std::min<int64_t>(keys, 16 + d.below(24));
    start = keys - queries - d.below(keys - queries + 1);
  }

  Shape query() const { return {batch, queries, heads, width}; }
  Shape update() const { return {batch, queries, key_heads, width}; }
  Shape cache() const { return {batch, keys, key_heads, width}; }
};

Argument activations(Draw& d, const Shape& shape, Type type) {
  Argument result = d.within(shape, type, -4, 4);
  for (double& value : result.values) value /= is_float(type) ? 3 : 1;
  return result;
}

// The mask, the dropout, is_causal and the scale. Every query sees a key, since the stock result is otherwise NaN.
void add_options(Draw& d, const Sizes& sizes, Arguments& arguments) {
  Argument mask;
  if (d.sometimes()) {
    mask = tensor(d.sometimes(10) ? Type::Double : Type::Float, {sizes.queries, sizes.keys}, {});
    for (int64_t index = 0; index < sizes.queries * sizes.keys; index++) {
      const bool is_seen = index % sizes.keys == index / sizes.keys;
      mask.values.push_back(is_seen ? 0 : d.pick<double>({0, -INFINITY, -1.5, -3.4e38}));
    }
    if (d.sometimes(10)) mask.ints.insert(mask.ints.begin(), 1);
  }
  const bool is_causal = mask.kind == Argument::kNone ? !d.sometimes(4) : d.sometimes(10);
  arguments.insert(arguments.end(), {mask, d.pick({0.0, 0.5}), is_causal, d.pick<Argument>({{}, 0.125, -0.25})});
}

// Another datatype is refused, but takes the stock kernels' time all the same, so most draws are of a good one.
Type activation_type(Draw& d) {
  const bool is_good = d.type == Type::Float || d.type == Type::Half || d.type == Type::BFloat16;
  return is_good || (d.type != Type::Char && d.sometimes(6)) ? d.type : Type::Float;
}

Arguments attention(Draw& d) {
  const Sizes sizes(d);
  const Type type = activation_type(d);
  Arguments arguments{
      activations(d, sizes.query(), type), activations(d, sizes.cache(), type),
      activations(d, with_dim(sizes.cache(), 3, sizes.width + d.sometimes(20)), d.sometimes(20) ? Type::Half : type),
      sizes.start};
  if (d.sometimes(20)) arguments[0].ints.erase(arguments[0].ints.begin());
  add_options(d, sizes, arguments);
  arguments.push_back(unsized_output(type, 4, count_of(sizes.query())));
  return arguments;
}

Arguments quantized_attention(Draw& d) {
  const Sizes sizes(d);
  const bool has_heads_first = d.sometimes();
  Shape shapes[] = {sizes.query(), sizes.cache(), sizes.cache()};
  Arguments arguments{};
  for (Shape& shape : shapes) {
    if (has_heads_first) std::swap(shape[1], shape[2]);
    arguments.push_back(d.within(shape, Type::Char, -128, 127));
  }
  arguments.push_back(sizes.start);
  add_options(d, sizes, arguments);
  for (const Shape& shape : shapes) {
    Argument scales = d.within(with_dim(shape, 3, 1), d.sometimes(30) ? Type::Double : Type::Float, 0.25, 2);
    for (double& scale : scales.values) scale /= 170;
    if (d.sometimes(30)) scales.ints[1]++;
    const bool is_missing = &shape != &shapes[2] && d.sometimes(30);
    arguments.insert(arguments.end(),
                     {is_missing ? Argument() : d.within(with_dim(shape, 3, 1), Type::Char, -128, 127), scales});
  }
  arguments.insert(arguments.end(), {has_heads_first, unsized_output(Type::Float, 4, count_of(sizes.query()))});
  return arguments;
}

Arguments attention_with_update(Draw& d) {
  const Sizes sizes(d);
  const Type type = activation_type(d);
  Arguments arguments{activations(d, sizes.query(), type),
                      activations(d, sizes.update(), type),
                      activations(d, sizes.update(), type),
                      in_place(activations(d, sizes.cache(), type)),
                      in_place(activations(d, sizes.cache(), type)),
                      d.sometimes(12) ? sizes.keys - sizes.queries + 1 : sizes.start,
                      sizes.queries};
  add_options(d, sizes, arguments);
  arguments.push_back(unsized_output(type, 4, count_of(sizes.query())));
  return arguments;
}

template <bool kHasIndices>
Arguments update(Draw& d) {
  const Sizes sizes(d);
  Arguments arguments{d.any(sizes.update()), in_place(d.any(sizes.cache())),
                      d.sometimes(12) ? sizes.keys - sizes.queries + 1 : sizes.start};
  if (d.sometimes(20)) arguments[0].ints.erase(arguments[0].ints.begin());
  if (kHasIndices) {
    arguments.push_back(d.within({sizes.batch, sizes.queries + d.sometimes(20)},
                                 d.sometimes(20) ? Type::Int : Type::Long, 0, sizes.keys - 1));
  }
  arguments.push_back(output(d.type, {1}));
  return arguments;
}

}  // namespace

void add_attention_cases(CaseList& list) {
  add(list, Cases("llama::custom_sdpa.out").within(16), attention);
  // Its scores reach about 100 and its values 3, and a weight has the absolute error of its score.
  add(list, Cases("llama::custom_quantized_sdpa.out").within(300), quantized_attention);
  add(list, Cases("llama::sdpa_with_kv_cache.out").within(16), attention_with_update);
  add(list, Cases("llama::update_cache.out"), update<false>);
  add(list, Cases("llama::update_cache_with_indices.out"), update<true>);
}
