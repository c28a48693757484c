// tensorcore's operators over lists.
#include "ours.hpp"

namespace ours {
namespace {

// Keeps its tensors alive.
class List {
 public:
  explicit List(const Arrays& arrays) : arrays_(arrays) {
    for (const Array& array : arrays) handles_.push_back(array.tensor.get());
  }
  operator tc_tensor_list() const { return {handles_.size(), handles_.data()}; }

 private:
  Arrays arrays_;
  std::vector<tc_tensor_t> handles_;
};

}  // namespace

Loop foreach_add(const Arrays& sums, const Arrays& addends) {
  return repeat([sums = List(sums), addends = List(addends), pool = current_pool] {
    check(tc_foreach_binary(tc_binary_op_add, sums, addends, sums, 0, pool.get()));
  });
}

Loop planned_foreach_add(const Arrays& sums, const Arrays& addends) {
  List owners[] = {List(sums), List(addends)};
  tc_tensor_list lists[] = {owners[0], owners[1]};
  tc_foreach_plan_t plan;
  check(tc_create_foreach_plan(2, lists, /*written_lists=*/1, 0, &plan));
  return repeat([owners, plan = std::shared_ptr<tc_foreach_plan>(plan, tc_delete_foreach_plan), pool = current_pool] {
    check(tc_foreach_plan_binary(plan.get(), tc_binary_op_add, 0, 1, 0, 0, pool.get()));
  });
}

Loop adamw(const AdamW& work) {
  tc_adam_options options{};
  options.struct_size = sizeof options;
  options.learning_rate = AdamW::learning_rate;
  options.beta1 = AdamW::beta1;
  options.beta2 = AdamW::beta2;
  options.epsilon = AdamW::epsilon;
  options.weight_decay = AdamW::weight_decay;
  options.decoupled_weight_decay = true;
  return repeat([options, parameters = List(work.parameters), gradients = List(work.gradients),
                 averages = List(work.averages), square_averages = List(work.square_averages),
                 steps = std::vector<int64_t>(work.parameters.size()), pool = current_pool]() mutable {
    check(tc_foreach_adam(&options, parameters, gradients, averages, square_averages, {}, steps.size(), steps.data(), 0,
                          pool.get()));
  });
}

}  // namespace ours
