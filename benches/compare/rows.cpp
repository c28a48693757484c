#include "rows.hpp"

#include <algorithm>

#include "contestants.hpp"

namespace {

constexpr int64_t K = 1024, M = K * K;

Trial copy(const Array& from, tc_datatype to) {
  return trial_of({Kind::copy, 0, {}, {from}, new_array(to, from.dims)});
}

Trial add(const Dims& a, const Dims& b) {
  return trial_of({Kind::binary, tc_binary_op_add, {}, {input(fp32, a), input(fp32, b)}, new_array(fp32, a)});
}

// All three are given the shapes in the call.
Trial small_add(Loop (*call)(const Operation&)) {
  Trial trial = add({16}, {16});
  trial.ours = call(*trial.operation);
  trial.xnnpack = xnnpack::unprepared_binary(*trial.operation);
  return trial;
}

Trial quantize(tc_datatype datatype, const Dims& dims) {
  Array from = input(datatype, dims), to = new_array(tc_datatype_int8, dims);
  constexpr int64_t spare_params = 16;  // XNNPACK's kernels may touch these
  Array params = new_array(tc_datatype_int32, {dims[0] + spare_params, 2});
  params.size = dims[0] * sizeof(tc_quantization_params);
  Loop ours = ours::quantize(from, to, params), peer = xnnpack::quantize(from, to, params);
  // From fp16, XNNPACK rounds its scale to fp16, which can move a value and the zero point by a step each.
  return datatype == fp16 ? Trial{ours, {}, peer, {to}, {2}} : Trial{ours, {}, peer, {to, params}};
}

void add_small_calls(std::vector<Row>& rows) {
  rows.push_back({"create and delete a small tensor", 4, false,
                  [] { return Trial{ours::create_and_delete({4, 4}), libtorch::create_and_delete({4, 4})}; }});
  rows.push_back({"resize within the storage", 3, false,
                  [] { return Trial{ours::resize({8, 8}, {4, 8}), libtorch::resize({8, 8}, {4, 8})}; }});
  rows.push_back({"create and delete a view", 3, false, [] {
                    Array base = new_owned_array(fp32, {8, 8});
                    return Trial{ours::view(base, {4, 8}, {1, 8}), libtorch::view(base, {4, 8}, {1, 8})};
                  }});
  rows.push_back({"add, 16 elements on tensors", 8, false, [] { return small_add(ours::operation); }});
  rows.push_back({"add, 16 elements on arrays", 12, false, [] { return small_add(ours::on_arrays); }});
  rows.push_back({"add, 16 elements on arrays with strides", 10, false,
                  [] { return small_add(ours::on_arrays_with_strides); }});
}

void add_streams(std::vector<Row>& rows, const std::string& size, int64_t count, double target) {
  auto add_row = [&](const char* name, std::function<Trial()> prepare) {
    rows.push_back({name + (", " + size), target, count >= 256 * K, prepare});
  };
  add_row("fill", [=] { return trial_of({Kind::fill, 0, {tc_scalar_float(1.5)}, {}, new_array(fp32, {count})}); });
  add_row("copy", [=] { return copy(input(fp32, {count}), fp32); });
  add_row("add", [=] { return add({count}, {count}); });
  add_row("row broadcast", [=] { return add({count / K, K}, {K}); });
  add_row("cast to fp16", [=] { return copy(input(fp32, {count}), fp16); });
  add_row("cast to bf16", [=] { return copy(input(fp32, {count}), bf16); });
}

Row operator_row(const Operator& op, tc_datatype datatype, bool is_large) {
  bool compares = op.kind == Kind::binary && op.op >= tc_binary_op_equal && op.op <= tc_binary_op_greater_equal;
  return {with_datatype(op.name, datatype) + ", 256K", compares && datatype == fp32 ? 3 : level, is_large,
          [=] { return apply(op, datatype, {256 * K}); },
          op.result == Operator::approximate && (datatype == fp32 || datatype == fp16)};
}

bool is_timed_on(const Operator& op, tc_datatype datatype) {
  std::string name = op.name;
  if (datatype == tc_datatype_bool) return name.starts_with("logical") || name.starts_with("bitwise");
  if (datatype == tc_datatype_int64) return name == "add" || name == "less" || name == "floor_divide";
  if (datatype == tc_datatype_int32) return op.datatypes != Operator::floats;
  return op.datatypes != Operator::integers;
}

void add_layout_changes(std::vector<Row>& rows) {
  for (int64_t side : {K, 4 * K}) {
    rows.push_back({"transpose, " + std::to_string(side) + " squared", 2.5, true,
                    [=] { return copy(input(fp32, {side, side}, {1, side}), fp32); }});
  }
  for (auto [datatype, target] : {std::pair{fp32, 6.0}, {tc_datatype_uint8, 20.0}}) {
    rows.push_back({std::string("NCHW to NHWC, 8x3x224x224 ") + name_of(datatype), target, true, [datatype = datatype] {
                      constexpr int64_t side = 224, plane = side * side;
                      return copy(input(datatype, {8, side, side, 3}, {3 * plane, side, 1, plane}, {0, 255}), datatype);
                    }});
  }
}

Arrays owned_list(const std::vector<Dims>& shapes, Range range) {
  Arrays list;
  for (const Dims& dims : shapes) list.push_back(randomized(new_owned_array(fp32, dims), range));
  return list;
}

Trial foreach_add(Loop (*add)(const Arrays& sums, const Arrays& addends)) {
  std::vector<Dims> shapes(1000, {64});
  Arrays sums = owned_list(shapes, {-8, 8}), addends = owned_list(shapes, {-8, 8});
  return {add(sums, addends), libtorch::foreach_add(sums, addends), {}, sums};
}

// The parameters of all-MiniLM-L6-v2.
std::vector<Dims> minilm_shapes() {
  constexpr int64_t hidden = 384, inner = 1536;
  std::vector<Dims> shapes = {{30522, hidden}, {512, hidden}, {2, hidden}};
  auto add_linear = [&](int64_t from, int64_t to) { shapes.insert(shapes.end(), {{to, from}, {to}}); };
  auto add_norm = [&] { shapes.insert(shapes.end(), 2, {hidden}); };
  add_norm();
  for (int layer = 0; layer < 6; layer++) {
    for (int projection = 0; projection < 4; projection++) add_linear(hidden, hidden);
    add_norm();
    add_linear(hidden, inner);
    add_linear(inner, hidden);
    add_norm();
  }
  add_linear(hidden, hidden);
  return shapes;
}

Trial adamw(const std::vector<Dims>& shapes) {
  AdamW work = {owned_list(shapes, {-1, 1}), owned_list(shapes, {-1, 1}), owned_list(shapes, {-0.1, 0.1}),
                owned_list(shapes, {0.001, 0.01})};
  Arrays results = work.parameters;
  for (const Arrays& state : {work.averages, work.square_averages}) std::ranges::copy(state, back_inserter(results));
  return {ours::adamw(work), libtorch::adamw(work), {}, results, {1e-6}};
}

void add_lists(std::vector<Row>& rows) {
  rows.push_back({"foreach add, 1000 tensors of 64", 15, false, [] { return foreach_add(ours::foreach_add); }});
  rows.push_back(
      {"foreach add from a plan, 1000 of 64", 30, false, [] { return foreach_add(ours::planned_foreach_add); }});
  rows.push_back({"fused AdamW, 1000 tensors of 256", 2, true, [] { return adamw(std::vector<Dims>(1000, {256})); }});
  rows.push_back({"fused AdamW, 22.7M parameters", 1, true, [] { return adamw(minilm_shapes()); }});
}

// -(relu(x * y + x) - y), fed back in place of the first x until the chain is long enough.
Trial chain(size_t length, const Dims& dims, const std::vector<Dims>& shapes) {
  const std::vector<Link> cycle = {{Kind::binary, tc_binary_op_multiply, 1},
                                   {Kind::binary, tc_binary_op_add, 0},
                                   {Kind::unary, tc_unary_op_relu, 0},
                                   {Kind::binary, tc_binary_op_subtract, 1},
                                   {Kind::unary, tc_unary_op_negate, 0}};
  Chain work = {{}, {input(fp32, dims), input(fp32, dims, {}, {-1, 1})}, new_array(fp32, dims), shapes};
  for (size_t i = 0; i < length; i++) work.links.push_back(cycle[i % cycle.size()]);
  return {ours::chain(work), libtorch::chain(work), xnnpack::chain(work), {work.output}, {1e-5}};
}

void add_graphs(std::vector<Row>& rows) {
  rows.push_back({"fused chain of five operators, 256K", 2.5, true, [] { return chain(5, {256 * K}, {}); }});
  rows.push_back({"reshape and invoke 100 nodes of 16", 5, false, [] { return chain(100, {4, 4}, {{2, 8}, {4, 4}}); }});
}

Trial growth() {
  Growth work = {input(fp32, {K}), new_array(fp32, {16 * K})};
  return {ours::grow(work), libtorch::grow(work), {}, {work.firsts}};
}

}  // namespace

Array input(tc_datatype datatype, const Dims& dims, const Dims& strides, Range range) {
  return randomized(new_array(datatype, dims, strides), range);
}

Trial trial_of(const Operation& work) {
  size_t bytes = work.output.size + (work.positions ? work.positions->size : 0);
  for (const Array& input : work.inputs) bytes += work.kind == Kind::range ? 0 : input.size;
  return {ours::operation(work), libtorch::operation(work), xnnpack::operation(work), results_of(work),
          tolerance_of(work),    work,                      bytes};
}

Trial apply(const Operator& op, tc_datatype datatype, const Dims& dims) {
  Arrays inputs = {input(datatype, dims, {}, op.range)};
  if (op.kind == Kind::binary) inputs.push_back(input(datatype, dims, {}, op.range));
  return trial_of({op.kind, op.op, op.params, inputs, new_array(result_datatype(op, inputs), dims)});
}

std::string with_datatype(const std::string& name, tc_datatype datatype) {
  return datatype == fp32 ? name : name + " " + name_of(datatype);
}

std::vector<Row> main_rows() {
  std::vector<Row> rows;
  add_small_calls(rows);
  add_lists(rows);
  add_streams(rows, "16K", 16 * K, level);
  add_streams(rows, "256K", 256 * K, level);
  add_streams(rows, "16M", 16 * M, level);
  rows.push_back({"[N,3] + [3], 256K", 6, true, [] { return add({256 * K / 3, 3}, {3}); }});
  for (auto name : {"exp", "tanh", "sigmoid", "gelu"}) rows.push_back(operator_row(operator_named(name), fp32, true));
  add_layout_changes(rows);
  add_graphs(rows);
  rows.push_back({"growth to 64 MB by 4 KB rows", 8, false, growth});
  return rows;
}

std::vector<Row> operator_rows() {
  std::vector<Row> rows, main = main_rows();
  for (tc_datatype datatype : {fp32, fp16, bf16, tc_datatype_int32, tc_datatype_int64, tc_datatype_bool}) {
    for (const Operator& op : all_operators()) {
      Row row = operator_row(op, datatype, false);
      if (is_timed_on(op, datatype) && std::ranges::find(main, row.name, &Row::name) == main.end()) rows.push_back(row);
    }
  }
  for (tc_datatype datatype : {fp16, bf16}) {
    rows.push_back({std::string("cast from ") + name_of(datatype) + ", 256K", level, false,
                    [=] { return copy(input(datatype, {256 * K}), fp32); }});
  }
  rows.push_back({"dynamic quantize, 256 rows of 1024", 0, false, [] { return quantize(fp32, {256, K}); }});
  rows.push_back({"dynamic quantize, 4096 rows of 64", 0, false, [] { return quantize(fp32, {4 * K, 64}); }});
  rows.push_back({"dynamic quantize fp16, 256 rows of 1024", 0, false, [] { return quantize(fp16, {256, K}); }});
  return rows;
}

std::vector<Row> cliff_rows() {
  constexpr double no_cliff = 0.67;
  std::vector<Row> rows;
  auto add_row = [&](const std::string& name, std::function<Trial()> prepare) {
    rows.push_back({name, no_cliff, false, prepare});
  };
  for (auto [size, range] : {std::pair<std::string, Range>{"subnormal", {1e-40, 1e-39}},
                             {"tiny", {1e-20, 1e-19}},
                             {"large", {1e5, 1e6}},
                             {"huge", {1e18, 1e19}}}) {
    for (Operator op : all_operators()) {
      if (op.result != Operator::approximate) continue;
      op.range = {op.range.low < 0 ? -range.high : range.low, range.high};
      add_row(op.name + (", 16K " + size), [=] {
        Trial trial = apply(op, fp32, {16 * K});
        trial.xnnpack = {};  // it is not accurate there
        return trial;
      });
    }
  }
  for (const Operator& op : all_operators()) {
    if (op.result != Operator::approximate) continue;
    add_row(with_datatype(op.name, tc_datatype_fp64) + ", 16K", [=] { return apply(op, tc_datatype_fp64, {16 * K}); });
  }
  for (int64_t width : {5, 17, 31}) {
    add_row("add, rows of " + std::to_string(width) + " with gaps", [=] {
      auto operand = [&] { return input(fp32, {K, width}, {width + 3, 1}); };
      return trial_of({Kind::binary, tc_binary_op_add, {}, {operand(), operand()}, operand()});
    });
  }
  add_row("add, 16K aligned as by malloc", [] {
    auto operand = [] { return randomized(new_array(fp32, {16 * K}, {}, 16 / sizeof(float)), {-8, 8}); };
    return trial_of({Kind::binary, tc_binary_op_add, {}, {operand(), operand()}, operand()});
  });
  add_row("dynamic quantize, 65536 rows of 4", [] { return quantize(fp32, {64 * K, 4}); });
  return rows;
}
