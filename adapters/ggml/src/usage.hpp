// The variable TENSORCORE_GGML, and the count of what became of each call.
//
// Nothing here is initialised when the library loads. ggml loads each variant of its CPU backend to ask whether it
// suits the processor, and this file is compiled with that variant's instructions.

#pragma once

#include <tensorcore.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <iterator>

#include "ggml-impl.h"

namespace {

enum class Outcome { served, switched_off, processor, unknown_operand, alibi, datatype, layout, refused };

constexpr const char* kReasons[] = {
    nullptr,
    "TENSORCORE_GGML is off",
    "a processor without AVX2 or NEON",
    "an operand or a parameter that this tensorcore does not know",
    "ALiBi",
    "a datatype other than f32, f16, bf16 and q8_0",
    "an unusual layout",
    "refused by the library",
};

class Usage {
 public:
  static Usage& get() {
    static Usage usage;
    return usage;
  }

  // `served`, or why no call is.
  Outcome availability() const { return availability_; }

  // On the thread that called the library, whose last error it reads.
  void count(Outcome outcome) {
    if (counts_[static_cast<size_t>(outcome)].fetch_add(1, std::memory_order_relaxed) > 0) return;
    if (outcome == Outcome::served) {
      char line[96];
      std::snprintf(line, sizeof line, "flash attention runs on tensorcore %s with %s", tc_get_version(), tc_get_isa());
      if (reports_) {
        std::fprintf(stderr, "tensorcore: %s\n", line);
      } else {
        GGML_LOG_INFO("tensorcore: %s\n", line);
      }
    } else if (outcome == Outcome::refused && reports_) {
      std::fprintf(stderr, "tensorcore: the first refusal: %s\n", tc_get_last_error());
    }
  }

 private:
  Usage() {
    // The portable kernels round as an FMA does without having one, which is slower than the stock kernel.
    if (std::strcmp(tc_get_isa(), "portable") == 0) availability_ = Outcome::processor;
    const char* mode = std::getenv("TENSORCORE_GGML");
    if (mode == nullptr || *mode == 0 || std::strcmp(mode, "on") == 0) return;
    if (std::strcmp(mode, "off") == 0) {
      availability_ = Outcome::switched_off;
    } else if (std::strcmp(mode, "report") == 0) {
      reports_ = true;
    } else {
      std::fprintf(stderr, "tensorcore: TENSORCORE_GGML=%s is taken as on. Its values are on, off and report\n", mode);
    }
  }

  // Not through ggml's log, whose callback may be gone when the program ends.
  ~Usage() {
    if (!reports_) return;
    unsigned long long fell_back = 0;
    for (size_t reason = 1; reason < std::size(kReasons); reason++) fell_back += counts_[reason];
    const unsigned long long served = counts_[0];
    std::fprintf(stderr, "tensorcore: %llu calls served, %llu fell back\n", served, fell_back);
    for (size_t reason = 1; reason < std::size(kReasons); reason++) {
      if (counts_[reason] > 0)
        std::fprintf(stderr, "tensorcore:   %llu: %s\n", counts_[reason].load(), kReasons[reason]);
    }
    if (served + fell_back == 0)
      std::fputs("tensorcore: no flash attention ran on the CPU. Is it switched on?\n", stderr);
  }

  Outcome availability_ = Outcome::served;
  bool reports_ = false;
  std::atomic<unsigned long long> counts_[std::size(kReasons)] = {};
};

}  // namespace
