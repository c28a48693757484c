// The attention and the caches of ExecuTorch's language models. Their tensors are [batch, tokens, heads, width].
// On a bad argument the stock kernels abort or leave their memory, so here one fails the call, before any write.

#include <cinttypes>
#include <memory>
#include <new>

#include "table.hpp"

namespace tensorcore::executorch {
namespace {

constexpr int64_t kBatch = 0, kTokens = 1, kHeads = 2, kWidth = 3;
constexpr Datatypes kActivations = kHalves | set_of(tc_datatype_fp32);
constexpr Datatypes kOperands = kActivations | set_of(tc_datatype_int8);

bool has_four_dims(Call& call, const char* name, const Array& x) {
  return x.rank == 4 || call.fail("the %s has %" PRId64 " dims, and needs 4", name, x.rank);
}

bool agree(Call& call, int64_t axis, const char* name, const Array& x, const char* other_name, const Array& other) {
  return x.dims[axis] == other.dims[axis] ||
         call.fail("dim %" PRId64 " of the %s is %" PRId64 ", and that of the %s %" PRId64, axis, name, x.dims[axis],
                   other_name, other.dims[axis]);
}

bool has_room(Call& call, const Array& cache, int64_t start, int64_t count) {
  return (start >= 0 && count >= 0 && count <= cache.dims[kTokens] - start) ||
         call.fail("%" PRId64 " tokens from position %" PRId64 " do not fit a cache of %" PRId64, count, start,
                   cache.dims[kTokens]);
}

// ---- Caches

// As in the stock kernels, the new tokens go in as their bits.
bool suits_cache(Call& call, Array& tokens, const Array& cache) {
  if (!has_four_dims(call, "update", tokens) || !has_four_dims(call, "cache", cache)) return false;
  for (int64_t axis : {kBatch, kHeads, kWidth}) {
    if (!agree(call, axis, "update", tokens, "cache", cache)) return false;
  }
  if (element_size(tokens.datatype) != element_size(cache.datatype)) {
    return call.fail("the update's elements have %zu bytes, and the cache's %zu", element_size(tokens.datatype),
                     element_size(cache.datatype));
  }
  tokens.datatype = cache.datatype;
  return true;
}

bool store(Call& call, const Array& tokens, Array cache, int64_t start) {
  return call.copy(tokens, cache.narrow(kTokens, start, tokens.dims[kTokens]));
}

// The output of an update is a placeholder, which nothing reads.
bool update_cache(Call& call, AnyArray tokens, Array cache, int64_t start, Output) {
  return call.commit() && suits_cache(call, tokens, cache) && has_room(call, cache, start, tokens.dims[kTokens]) &&
         store(call, tokens, cache, start);
}

bool update_cache_at(Call& call, AnyArray tokens, Array cache, Unused /* start_pos */, AnyArray positions, Output) {
  if (!call.commit() || !suits_cache(call, tokens, cache)) return false;
  if (positions.datatype != tc_datatype_int64 || !positions.has_shape(tokens.shape().slice(0, 2))) {
    return call.fail("the indices must be int64, of shape [%" PRId64 ", %" PRId64 "]", tokens.dims[kBatch],
                     tokens.dims[kTokens]);
  }
  // In the default dim order, as every tensor here is.
  const auto* position = reinterpret_cast<const int64_t*>(positions.data);
  for (int64_t index = 0, count = positions.count(); index < count; index++) {
    if (!has_room(call, cache, position[index], 1)) return false;
  }
  const int64_t axis = 0;
  for (int64_t entry = 0; entry < cache.dims[kBatch]; entry++) {
    const Array rows = Array(cache).select(kBatch, entry);
    if (!call.run(Operator(tc_operator_type_index_put).over(axis),
                  {rows, Array(tokens).select(kBatch, entry), Array(positions).select(kBatch, entry)}, rows)) {
      return false;
    }
  }
  return true;
}

// ---- Attention

// A query, key or value. One of int8 has a scale and a zero point for each token of each head.
struct Operand {
  const char* name;
  Array values, scales, zero_points;

  bool is_quantized() const { return values.datatype == tc_datatype_int8; }

  bool is_valid(Call& call) const {
    if (!has_four_dims(call, name, values)) return false;
    if (!is_quantized()) return true;
    const Array shape = Array(values).narrow(kWidth, 0, 1);
    return (scales.datatype == tc_datatype_fp32 && zero_points.datatype == tc_datatype_int8 &&
            scales.has_shape(shape.shape()) && zero_points.has_shape(shape.shape())) ||
           call.fail("the int8 %s needs fp32 scales and int8 zero points of shape [%" PRId64 ", %" PRId64 ", %" PRId64
                     ", 1]",
                     name, shape.dims[0], shape.dims[1], shape.dims[2]);
  }

  template <typename Change>
  void view(Change change) {
    change(values);
    if (is_quantized()) change(scales), change(zero_points);
  }

  tc_array if_quantized(const Array& array) const { return is_quantized() ? tc_array(array) : tc_array{}; }
};

class Attention {
 public:
  Attention(const Operand& query, const Operand& key, const Operand& value, const Array& mask, bool is_causal,
            optional<double> scale)
      : query_(query), key_(key), value_(value), mask_(mask), is_causal_(is_causal), scale_(scale) {}

  // Checks the arguments, sizes the output, and views them all as the library wants them.
  bool prepare(Call& call, int64_t start, bool has_heads_first, Output& out) {
    call.commit();
    if (!query_.is_valid(call) || !key_.is_valid(call) || !value_.is_valid(call) || !have_datatypes(call, out) ||
        !has_four_dims(call, "output", out) || !call.resize(out, query_.values.shape())) {
      return false;
    }
    const auto swap_heads_and_tokens = [](Array& x) { x.move(kHeads, kTokens); };
    if (has_heads_first) view_all(swap_heads_and_tokens, out);
    if (!have_shapes(call) || !choose_keys(call, start)) return false;
    if (scale_ && !std::isfinite(static_cast<float>(*scale_))) return call.fail("the scale is %g", *scale_);
    view_all(swap_heads_and_tokens, out);
    // Each token is one block.
    for (Operand* cache : {&key_, &value_}) {
      if (cache->is_quantized()) cache->view([](Array& x) { x.insert(kWidth); });
    }
    return true;
  }

  bool run(Call& call, const Output& out) const {
    if (out.count() == 0) return true;
    if (!query_.is_quantized()) return attend(call, query_.values, out);
    // The library's queries are floats. These are laid out as the output is.
    const std::unique_ptr<char[]> memory(new (std::nothrow) char[out.size]);
    if (memory == nullptr) return call.fail("there is no memory for %zu bytes of queries", out.size);
    Array query = out;
    query.data = memory.get();
    return call.run(Operator(tc_operator_type_dequantize), {query_.values, query_.scales, query_.zero_points}, query) &&
           attend(call, query, out);
  }

 private:
  template <typename Change>
  void view_all(Change change, Array& out) {
    for (Operand* operand : {&query_, &key_, &value_}) operand->view(change);
    change(out);
  }

  bool have_datatypes(Call& call, const Array& out) const {
    const tc_datatype datatype = query_.values.datatype;
    if (key_.values.datatype != datatype || value_.values.datatype != datatype) {
      return call.fail("the query, the key and the value must have one datatype");
    }
    if (query_.is_quantized()) return out.datatype == tc_datatype_fp32 || call.fail("int8 needs an output of fp32");
    return out.datatype == datatype || call.fail("the output must have the query's datatype");
  }

  bool have_shapes(Call& call) const {
    const Array &query = query_.values, &key = key_.values;
    for (int64_t axis : {kBatch, kTokens, kHeads, kWidth}) {
      if (!agree(call, axis, "value", value_.values, "key", key)) return false;
    }
    return agree(call, kBatch, "query", query, "key", key) && agree(call, kWidth, "query", query, "key", key) &&
           (query.dims[kHeads] % key.dims[kHeads] == 0 ||
            call.fail("%" PRId64 " key heads do not divide %" PRId64 " heads", key.dims[kHeads], query.dims[kHeads]));
  }

  // A mask covers the whole cache. Without one, causal or not, the keys end where the queries do.
  bool choose_keys(Call& call, int64_t start) {
    const int64_t queries = query_.values.dims[kTokens], keys = key_.values.dims[kTokens];
    if (mask_.present()) {
      if (is_causal_) return call.fail("a mask and is_causal are both given");
      return (mask_.datatype == tc_datatype_fp32 && mask_.has_shape(Ints({queries, keys}))) ||
             call.fail("the mask must be fp32, of shape [%" PRId64 ", %" PRId64 "]", queries, keys);
    }
    if (!has_room(call, key_.values, start, queries)) return false;
    for (Operand* cache : {&key_, &value_}) cache->view([&](Array& x) { x.narrow(kTokens, 0, start + queries); });
    return true;
  }

  bool attend(Call& call, const Array& query, const Array& out) const {
    const tc_scalar scale = real(scale_.value_or(0));
    const tc_array no_lengths{}, no_sinks{}, no_slots{};
    return call.run(
        Operator(tc_operator_type_attention, 0, is_causal_ ? TC_FLAG_CAUSAL : 0).with({&scale, scale_.has_value()}),
        {query, key_.values, value_.values, mask_, no_lengths, no_sinks, no_slots, key_.if_quantized(key_.scales),
         value_.if_quantized(value_.scales), key_.if_quantized(key_.zero_points),
         value_.if_quantized(value_.zero_points)},
        out);
  }

  Operand query_, key_, value_;
  const Array& mask_;
  const bool is_causal_;
  const optional<double> scale_;
};

// The stock kernels ignore the dropout too.
bool attend(Call& call, AnyArray query, Array key, Array value, int64_t start, OptionalArray mask, Unused /* dropout */,
            bool is_causal, optional<double> scale, Output out) {
  Attention attention({"query", query, {}, {}}, {"key", key, {}, {}}, {"value", value, {}, {}}, mask, is_causal, scale);
  return attention.prepare(call, start, false, out) && attention.run(call, out);
}

bool attend_quantized(Call& call, AnyArray query, Array key, Array value, int64_t start, OptionalArray mask,
                      Unused /* dropout */, bool is_causal, optional<double> scale, OptionalArray query_zero_points,
                      OptionalArray query_scales, OptionalArray key_zero_points, OptionalArray key_scales,
                      OptionalArray value_zero_points, OptionalArray value_scales, bool has_heads_first, Output out) {
  Attention attention({"query", query, query_scales, query_zero_points}, {"key", key, key_scales, key_zero_points},
                      {"value", value, value_scales, value_zero_points}, mask, is_causal, scale);
  return attention.prepare(call, start, has_heads_first, out) && attention.run(call, out);
}

bool update_and_attend(Call& call, AnyArray query, AnyArray key, AnyArray value, Array key_cache, Array value_cache,
                       int64_t start, int64_t count, OptionalArray mask, Unused /* dropout */, bool is_causal,
                       optional<double> scale, Output out) {
  Attention attention({"query", query, {}, {}}, {"key cache", key_cache, {}, {}}, {"value cache", value_cache, {}, {}},
                      mask, is_causal, scale);
  return attention.prepare(call, start, false, out) && has_room(call, key_cache, start, count) &&
         suits_cache(call, key, key_cache) && has_room(call, key_cache, start, key.dims[kTokens]) &&
         suits_cache(call, value, value_cache) && has_room(call, value_cache, start, value.dims[kTokens]) &&
         store(call, key, key_cache, start) && store(call, value, value_cache, start) && attention.run(call, out);
}

constexpr Datatypes kAny = kReal | kComplex | set_of(tc_datatype_uint16);

constexpr Conversion kConversions[] = {
    {"llama::custom_sdpa.out", by<attend>, 0, kOperands},
    {"llama::custom_quantized_sdpa.out", by<attend_quantized>, 0, kOperands},
    {"llama::sdpa_with_kv_cache.out", by<update_and_attend>, 0, kOperands},
    {"llama::update_cache.out", by<update_cache>, 0, kAny},
    {"llama::update_cache_with_indices.out", by<update_cache_at>, 0, kAny},
};

}  // namespace

Table attention_conversions() { return kConversions; }

}  // namespace tensorcore::executorch
