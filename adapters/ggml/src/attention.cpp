// The two functions that Adapter.cmake makes ggml's CPU backend call in place of its own.

#include "ggml-cpu.h"
#include "operands.hpp"
#include "ops.h"
#include "team.hpp"
#include "usage.hpp"

extern "C" void tensorcore_ggml_cpu_init();
extern "C" void tensorcore_ggml_flash_attn_ext(const ggml_compute_params* params, ggml_tensor* node);

namespace {

Outcome serve(const ggml_compute_params* params, const ggml_tensor* node) {
  if (const Outcome outcome = Usage::get().availability(); outcome != Outcome::served) return outcome;
  if (const Outcome outcome = foresee(node); outcome != Outcome::served) return outcome;
  if (params->wsize < Team::kSize + size_of_lengths(node)) return Outcome::layout;
  auto* scratch = static_cast<int32_t*>(params->wdata) + Team::kSize / sizeof(int32_t);
  return Team(params).run([&](tc_threadpool_t threadpool) { return attend(node, scratch, threadpool); });
}

}  // namespace

// So that a program which never runs flash attention has a report too.
void tensorcore_ggml_cpu_init() {
  ggml_cpu_init();
  Usage::get();
}

// Every thread of the graph enters this.
void tensorcore_ggml_flash_attn_ext(const ggml_compute_params* params, ggml_tensor* node) {
#if TENSORCORE_GGML_HAS_REFERENCE
  if (params->use_ref) return ggml_compute_forward_flash_attn_ext(params, node);
#endif
  const Outcome outcome = serve(params, node);
  if (params->ith == 0) Usage::get().count(outcome);
  if (outcome != Outcome::served) ggml_compute_forward_flash_attn_ext(params, node);
}
