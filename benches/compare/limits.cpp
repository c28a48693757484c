#include "limits.hpp"

#include <string>

#ifdef __x86_64__
#define TARGET(features) __attribute__((target(features)))
#define VECTOR_REGISTER "v"
#else
#define TARGET(features)
#define VECTOR_REGISTER "w"
#endif

namespace {

template <size_t lanes>
using Floats [[gnu::vector_size(4 * lanes)]] = float;

constexpr size_t num_steps = 4096, num_chains = 14;

// The chains outnumber the FMA units times their latency. The empty assembly hides the values from the optimiser.
#define FMA_CHAINS(lanes)                                                           \
  Floats<lanes> sums[num_chains] = {}, factor = {};                                 \
  factor += 0.5f;                                                                   \
  for (size_t step = 0; step < repetitions * num_steps; step++) {                   \
    _Pragma("GCC unroll 14") for (size_t i = 0; i < num_chains; i++) {              \
      asm volatile("" : "+" VECTOR_REGISTER(factor), "+" VECTOR_REGISTER(sums[i])); \
      sums[i] += factor * factor;                                                   \
    }                                                                               \
  }

TARGET("fma")
void fma_128(size_t repetitions){FMA_CHAINS(4)}
#ifdef __x86_64__
TARGET("avx2,fma") void fma_256(size_t repetitions){FMA_CHAINS(8)} TARGET("avx512f") void fma_512(size_t repetitions) {
  FMA_CHAINS(16)
}
#endif

}  // namespace

Peak fma_peak() {
  constexpr double flops_per_lane = 2.0 * num_chains * num_steps;
#ifdef __x86_64__
  std::string isa = tc_get_isa();
  if (isa == "avx512") return {fma_512, 16 * flops_per_lane};
  if (isa == "avx2") return {fma_256, 8 * flops_per_lane};
#endif
  return {fma_128, 4 * flops_per_lane};
}

// One byte of each line brings it all from memory, and no instruction set does that sooner.
void read_both(const void* first, const void* second, size_t size) {
  auto a = static_cast<const volatile char*>(first), b = static_cast<const volatile char*>(second);
  char seen = 0;
  for (size_t i = 0; i < size; i += 64) seen |= a[i] ^ b[i];
  asm volatile("" : : "r"(seen));
}
