// Rows for what lies between a transformer's matmuls.
#include <algorithm>
#include <set>

#include "operators.hpp"
#include "recipes.hpp"
#include "rows.hpp"

namespace {

// Attention scores, MiniLM's hidden state, a wider one, and the logits of a vocabulary.
const Dims scores = {1536, 128}, hidden = {128, 384}, wide = {256, 1024}, logits = {1, 32000};
const std::vector<Dims> model_shapes = {scores, hidden, wide, logits};
const std::vector<Dims> short_rows = {{65536, 4}, {12288, 20}}, tenfold_shapes = {{15360, 128}, {1, 320000}};

const std::set<std::string> main_names = {
    "where, [1536,128]",      "where by row, [1,12,128,128]", "less, [1536,128]",     "sum, [256,1024]",
    "sum, [256,1024] axis 0", "variance, [128,384]",          "argmax, [1,32000]",    "cumulative sum, [256,1024]",
    "softmax, [1536,128]",    "softmax fp16, [1536,128]",     "layer norm, [128,384]", "RMS norm, [256,1024]",
    "top 50, [1,32000]",      "sort, [1,32000]",              "embedding, 128 of [30522,384]",
    "index_put, a step of a [1,8,2048,64] cache",             "gather, [256,1024]",   "concatenate, [1536,128]",
    "pad, [256,1024]",        "quantize, [256,1024]",         "dequantize, [256,1024]"};

std::string name_of(const std::string& name, tc_datatype datatype, const Dims& dims) {
  return with_datatype(name, datatype) + ", " + bracketed(dims);
}

Setting on_rows(tc_datatype datatype, const Dims& dims) { return {datatype, dims, int64_t(dims.size()) - 1}; }

Row row_of(const Recipe& recipe, Setting setting, double target = level) {
  std::string name = name_of(recipe.name, setting.datatype, setting.dims);
  if (setting.axis + 1 < std::ssize(setting.dims)) name += " axis " + std::to_string(setting.axis);
  return {name, target, false, [=] { return trial_of(recipe.build(setting)); }};
}

void add_recipe(std::vector<Row>& rows, const Recipe& recipe) {
  for (const Dims& dims : model_shapes) {
    bool samples_a_token = recipe.name == std::string("top 50") && dims == logits;
    rows.push_back(row_of(recipe, on_rows(fp32, dims), samples_a_token ? 3.5 : recipe.target));
  }
  if (recipe.datatypes == Recipe::all || recipe.datatypes == Recipe::floats) {
    for (tc_datatype half : {fp16, bf16}) rows.push_back(row_of(recipe, on_rows(half, scores)));
  }
  if (recipe.has_axis) rows.push_back(row_of(recipe, {fp32, wide, 0}));
  for (const Dims& dims : short_rows) {
    if (recipe.has_axis || dims == short_rows[0]) rows.push_back(row_of(recipe, on_rows(fp32, dims)));
  }
  for (const Dims& dims : tenfold_shapes) {
    if (!recipe.has_axis && dims != tenfold_shapes[0]) continue;
    rows.push_back(row_of(recipe, on_rows(fp32, dims)));
    rows.back().is_large = true;
  }
}

void add_comparisons(std::vector<Row>& rows) {
  for (const Dims& dims : model_shapes) {
    rows.push_back({name_of("less", fp32, dims), 3, false, [=] { return apply(operator_named("less"), fp32, dims); }});
  }
  for (tc_datatype datatype : {fp32, tc_datatype_int64}) {
    rows.push_back({name_of("equal to a scalar", datatype, scores), datatype == fp32 ? 3 : level, false, [=] {
                      return trial_of({Kind::binary_scalar, tc_binary_op_equal, {tc_scalar_int(0)},
                                       {input(datatype, scores)}, new_array(tc_datatype_bool, scores)});
                    }});
  }
}

void add_ordered_inputs(std::vector<Row>& rows) {
  for (const char* name : {"sort", "top 50"}) {
    for (auto [order, slope] : {std::pair{"sorted", 1}, {"reversed", -1}, {"equal", 0}}) {
      for (const Dims& dims : {logits, tenfold_shapes[1]}) {
        rows.push_back({name_of(name, fp32, dims) + " " + order, level, false, [=, slope = slope] {
                          Operation work = recipe_named(name).build(on_rows(fp32, dims));
                          for (int64_t i = 0; i < dims[1]; i++) static_cast<float*>(work.inputs[0].data)[i] = slope * i;
                          return trial_of(work);
                        }});
      }
    }
  }
}

// Only what is selected is read.
Trial lookup(tc_datatype datatype, const Dims& dims, size_t num_indices, int64_t count) {
  Setting setting = {datatype, dims, 0};
  Operation work = {Kind::index, 0, {}, {input(datatype, dims)}, {}, {0}};
  for (size_t axis = 0; axis < num_indices; axis++) work.inputs.push_back(random_indices(setting, {count}, dims[axis]));
  Trial trial = trial_of(completed(work, setting));
  trial.bytes_moved = 2 * trial.results[0].size + num_indices * work.inputs[1].size;
  return trial;
}

Trial cache_update(int64_t length) {
  Array cache = input(fp32, {1, 8, length, 64}), position = random_indices({}, {1}, length);
  Trial trial = trial_of({Kind::index_put, 0, {}, {cache, input(fp32, {1, 8, 1, 64}), position}, cache, {2}});
  trial.bytes_moved = 0;
  return trial;
}

Trial pad_image(uint32_t op) {
  Operation work = {Kind::pad, op, std::vector(4, tc_scalar_int(1)), {input(fp32, {1, 64, 56, 56})}, {}, {2, 3}};
  return trial_of(completed(work, {}));
}

void add_special_shapes(std::vector<Row>& rows) {
  auto add = [&](const std::string& name, std::function<Trial()> prepare) {
    rows.push_back({name, 1, false, prepare});
  };
  rows.push_back(row_of(recipe_named("where by row"), on_rows(fp32, {1, 12, 128, 128}), 1));
  rows.push_back(row_of(recipe_named("softmax"), on_rows(fp32, {128, 1536}), 1.5));
  for (const char* name : {"range", "sum", "cumulative sum", "argmax", "sort", "where"}) {
    rows.push_back(row_of(recipe_named(name), on_rows(tc_datatype_int64, hidden)));
  }
  for (const char* name : {"mean", "softmax", "argmax", "layer norm", "concatenate"}) {
    rows.push_back(row_of(recipe_named(name), {fp32, {4, 21, 56, 56}, 1}));
  }
  add("embedding, 128 of [30522,384]", [] { return lookup(fp32, {30522, 384}, 1, 128); });
  add("embedding, 1280 of [30522,384]", [] { return lookup(fp32, {30522, 384}, 1, 1280); });
  add("embedding fp16, 128 of [32000,1024]", [] { return lookup(fp16, {32000, 1024}, 1, 128); });
  add("index by two arrays, 32000 of [256,1024]", [] { return lookup(fp32, wide, 2, 32000); });
  add("index_put, a step of a [1,8,2048,64] cache", [] { return cache_update(2048); });
  add("index_put, a step of a [1,8,20480,64] cache", [] { return cache_update(20480); });
  add("pad, two axes of [1,64,56,56]", [] { return pad_image(tc_pad_op_constant); });
  add("pad by reflection, two axes of [1,64,56,56]", [] { return pad_image(tc_pad_op_reflect); });
}

}  // namespace

std::vector<Row> model_rows(bool are_main) {
  std::vector<Row> rows;
  add_comparisons(rows);
  for (const Recipe& recipe : all_recipes()) add_recipe(rows, recipe);
  add_ordered_inputs(rows);
  add_special_shapes(rows);
  std::erase_if(rows, [&](const Row& row) { return main_names.contains(row.name) != are_main; });
  if (are_main && rows.size() != main_names.size()) throw std::logic_error("a main row has no definition");
  for (Row& row : rows) row.is_large |= are_main;
  return rows;
}
