// Times attention beside its peers, beside the core's limits, and in one form beside another.
#include <algorithm>
#include <array>

#include "agreement.hpp"
#include "attention.hpp"
#include "contestants.hpp"
#include "limits.hpp"
#include "options.hpp"
#include "report.hpp"
#include "text.hpp"

namespace {

using Cells = std::vector<std::string>;

// A target of 0 is none.
struct PeerRow {
  const char* kind;
  Problem problem;
  double share_of_peak, fp32_speedup, fp16_speedup;
};

const Problem small_prompt = {9, 3, 1024, 1024, 64, Hiding::causal},
              wide_prompt = {32, 8, 512, 1024, 128, Hiding::causal};
const Problem small_token = {9, 3, 1, 8192, 64}, medium_token = {32, 8, 1, 8192, 64},
              large_token = {32, 8, 1, 8192, 128};

const PeerRow peer_rows[] = {
    {"encoder", {6, 6, 1500, 1500, 64}, 75, 0, 0},
    {"encoder", {12, 12, 197, 197, 64}, 68, 0, 0},
    {"encoder", {12, 12, 128, 128, 32, Hiding::tail, 100}, 0, 1.4, 1.4},
    {"encoder", {3, 3, 49, 49, 32, Hiding::bias, 0, 64}, 0, 1.4, 1.4},
    {"prompt", small_prompt, 78, 0, 2},
    {"prompt", {32, 8, 2048, 2048, 128, Hiding::causal}, 78, 0, 2},
    {"prompt", {9, 3, 1024, 1024, 64, Hiding::causal_mask}, 0, 2, 2},
    {"token", {9, 3, 1, 128, 64}, 0, 2, 3},
    {"token", {9, 3, 1, 2048, 64}, 0, 2, 3},
    {"token", large_token, 0, 2, 3},
    {"token", {9, 3, 1, 4096, 64, Hiding::tail, 300}, 0, 8, 8},
};

const char* name_of(Element element) {
  return std::array{"fp32", "fp16", "bf16", "q8_0", "int8 by token"}[int(element)];
}

// A mean of many values is small, and would pass at a floor of 1.
Tolerance tolerance_of(tc_datatype datatype) {
  return {datatype == tc_datatype_fp32 ? 1e-4 : datatype == tc_datatype_fp16 ? 1e-2 : 8e-2, 0.1};
}

Quartiles scaled(Quartiles found, double factor) {
  return {found.lower * factor, found.median * factor, found.upper * factor};
}

std::string percent_cell(Quartiles found) { return text("%.0f%%", found.median); }

class Bench {
 public:
  Bench(const Options& options, int num_threads) : options_(options), num_threads_(num_threads) {}

  bool run() {
    beside_peers();
    if (options_.is_main_only) return all_agree_;
    if (num_threads_ == 1) from_memory();
    beside_other_forms();
    if (num_threads_ == 1) on_two_threads();
    return all_agree_;
  }

 private:
  std::string title(const std::string& title) const {
    return num_threads_ == 1 ? title : title + text(", %d threads", num_threads_);
  }

  template <class Measure>
  void add_rows(Report& report, const std::string& name, Measure measure) {
    if (!options_.selects(name)) return;
    clear_arena();
    try {
      measure();
    } catch (const std::exception& error) {
      report.print({name, std::string("FAILED: ") + error.what()});
      all_agree_ = false;
    }
  }

  std::vector<Samples> time(const std::vector<Loop>& loops) const {
    if (options_.spin_seconds > 0) spin(loops[0], options_.spin_seconds);
    return time_interleaved(loops, options_.is_quick ? Effort{2e-3, 0.03, 2, 7} : Effort{6e-3, 0.3, 3, 21});
  }

  // The targets beside the peers are for one thread.
  std::string verdict(double target, Quartiles found) const {
    return target > 0 && num_threads_ == 1 ? at_least(target, found) : "";
  }

  // In percent.
  Quartiles share_of_peak(const Problem& problem, const Samples& ours, const Samples& peak) const {
    return scaled(ratio(peak, ours), 100 * problem.flops() / peak_.flops / num_threads_);
  }

  // A cache changes no bit of the result.
  static CachedAttention checked(const Attention& work, const Cache& cache) {
    CachedAttention call = attend(work, cache);
    check_agreement(attend(work, {}).ours, {call.ours}, {work.y}, {});
    return call;
  }

  static std::vector<Form> agreeing_forms(const Attention& work, tc_datatype datatype, const Loop& ours) {
    std::vector<Form> forms = libtorch::attention_forms(work, datatype);
    // ONNX Runtime has no bf16 here, and no way to hold it to an instruction set.
    if (datatype != tc_datatype_bf16 && !getenv("TENSORCORE_ISA")) {
      std::ranges::move(onnxruntime::attention_forms(work, datatype), std::back_inserter(forms));
    }
    std::vector<Loop> loops;
    for (const Form& form : forms) loops.push_back(form.loop);
    randomized(work.y, {1, 2});
    check_agreement(ours, loops, {work.y}, tolerance_of(datatype));
    return forms;
  }

  static Form fastest(const std::vector<Form>& forms) {
    std::vector<double> seconds;
    for (const Form& form : forms) seconds.push_back(least_seconds(form.loop, 0.02));
    return forms[std::ranges::min_element(seconds) - seconds.begin()];
  }

  // Widens an fp16 cache into the arrays of an fp32 form at each call.
  static Form widening(const Form& form) {
    auto widen = [](const Array& to) { return copying(copy_of(to, tc_datatype_fp16, to.dims, to.strides), to); };
    return {form.name + ", widened", repeat([=, key = widen(form.key), value = widen(form.value)] {
              key(1);
              value(1);
              form.loop(1);
            }),
            form.key, form.value};
  }

  void beside_peers() {
    Report report(title("Beside the best peer"), {{"heads/key heads, queries, keys, width", -46},
                                                  {"cache", -5},
                                                  {"tensorcore", 13},
                                                  {"peak", 4},
                                                  {"target", -9},
                                                  {"peer", 13},
                                                  {"ratio", 6},
                                                  {"target", -10},
                                                  {"to fp32", 7},
                                                  {"to fp16", 7},
                                                  {"to bf16", 7},
                                                  {"the peer's form", -32}});
    for (const PeerRow& row : peer_rows) {
      std::string name = std::string(row.kind) + " " + row.problem.name();
      add_rows(report, name, [&] {
        Attention work(row.problem);
        Loop ours_fp32 = attend(work, {}).ours, ours_fp16 = attend(work, {Element::fp16}).ours;
        check_agreement(ours_fp32, {ours_fp16}, {work.y}, {});
        Form fp32, fp16, bf16, widened;
        if (!options_.is_alone) {
          fp32 = fastest(agreeing_forms(work, tc_datatype_fp32, ours_fp32));
          fp16 = fastest(agreeing_forms(work, tc_datatype_fp16, ours_fp32));
          widened = widening(fp32);
          bf16 = fastest(agreeing_forms(work, tc_datatype_bf16, ours_fp32));
        }
        auto samples = time({ours_fp32, ours_fp16, peak_.loop, fp32.loop, fp16.loop, bf16.loop, widened.loop});
        const Samples &in_fp32 = samples[3], &in_fp16 = samples[4], &in_bf16 = samples[5], &when_widened = samples[6];
        for (bool is_half : {false, true}) {
          const Samples& ours = samples[is_half];
          Quartiles share = share_of_peak(row.problem, ours, samples[2]);
          Cells cells = {name, is_half ? "fp16" : "fp32", time_cell(ours), percent_cell(share),
                         verdict(row.share_of_peak, share)};
          if (!options_.is_alone) {
            bool widens = ratio(when_widened, in_fp16).median < 1;
            const Samples& peer = !is_half ? in_fp32 : widens ? when_widened : in_fp16;
            const Form& form = !is_half ? fp32 : widens ? widened : fp16;
            auto beside = [&](const Samples& other) { return is_half ? ratio_cell(ratio(other, ours).median) : ""; };
            Quartiles speedup = ratio(peer, ours);
            cells.insert(cells.end(), {time_cell(peer), ratio_cell(speedup.median),
                                       verdict(is_half ? row.fp16_speedup : row.fp32_speedup, speedup), beside(in_fp32),
                                       beside(in_fp16), beside(in_bf16), form.name});
          }
          report.print(cells);
        }
      });
    }
  }

  void from_memory() {
    Report report("A token on [tokens, heads, width], from memory", {{"work", -46},
                                                                     {"tensorcore", 13},
                                                                     {"GB/s", 5},
                                                                     {"plain read", 13},
                                                                     {"share", 5},
                                                                     {"peak", 4},
                                                                     {"target", -17}});
    for (const Problem& problem : {small_token, medium_token, large_token, Problem{8, 8, 1, 8192, 128}}) {
      for (Element element : {Element::fp32, Element::fp16}) {
        std::string name = "memory " + problem.name() + ", " + name_of(element);
        add_rows(report, name, [&] {
          CachedAttention call = checked(Attention(problem), {element, true, false, true});
          auto samples = time({call.ours, call.plain_read, peak_.loop});
          Quartiles of_read = scaled(ratio(samples[1], samples[0]), 100),
                    of_peak = share_of_peak(problem, samples[0], samples[2]);
          bool is_read_nearer = of_read.median / 75 >= of_peak.median / 60;
          report.print({name, time_cell(samples[0]), figure(call.bytes / quartiles(samples[0]).median / 1e9),
                        time_cell(samples[1]), percent_cell(of_read), percent_cell(of_peak),
                        is_read_nearer ? "read " + at_least(75, of_read) : "peak " + at_least(60, of_peak)});
        });
      }
    }
  }

  void beside_other_forms() {
    Report report(title("One form beside another, for each FLOP"), {{"work", -56},
                                                                    {"tensorcore", 13},
                                                                    {"peak", 4},
                                                                    {"beside", -14},
                                                                    {"its time", 13},
                                                                    {"cost", 6},
                                                                    {"target", -13}});
    auto compare = [&](const std::string& name, const Problem& problem, const Cache& cache,
                       const std::string& base_name, const Problem& base, const Cache& base_cache, double target) {
      add_rows(report, name, [&] {
        auto samples =
            time({checked(Attention(problem), cache).ours, attend(Attention(base), base_cache).ours, peak_.loop});
        Quartiles cost = scaled(ratio(samples[0], samples[1]), base.flops() / problem.flops());
        report.print({name, time_cell(samples[0]), percent_cell(share_of_peak(problem, samples[0], samples[2])),
                      base_name, time_cell(samples[1]), ratio_cell(cost.median), at_most(target, cost)});
      });
    };
    // These are real caches: [tokens, heads, width], which a token finds in memory.
    auto real = [](const Problem& problem, Element element = Element::fp16, bool is_paged = false) {
      return Cache{element, true, is_paged, problem.queries == 1};
    };
    for (const Problem& problem : {small_token, large_token, small_prompt, wide_prompt}) {
      auto compare_cache = [&](const std::string& name, const Cache& cache, const char* base_name, double target) {
        compare(name + " " + problem.name(), problem, cache, base_name, problem, real(problem), target);
      };
      compare_cache("pages of 16", real(problem, Element::fp16, true), "no pages", 1.15);
      for (Element element : {Element::q8_0, Element::int8_by_token}) {
        compare_cache(name_of(element), real(problem, element), "fp16", problem.queries == 1 ? 1 : 1.1);
      }
      compare_cache("bf16", real(problem, Element::bf16), "fp16", 1.1);
    }
    const Cache halves = {Element::fp16};
    for (const Problem& base : {Problem{16, 16, 729, 729, 64}, Problem{8, 2, 1, 1024, 64}}) {
      for (int64_t width : {72, 80}) {
        Problem problem = base;
        problem.width = width;
        compare("width " + problem.name(), problem, halves, "width 64", base, halves, 1.25);
      }
    }
    for (Problem problem : {Problem{9, 3, 1, 2048, 64, Hiding::causal}, Problem{8, 8, 1, 1024, 128, Hiding::causal}}) {
      while (problem.queries < 8) {
        Problem base = problem;
        problem.queries++;
        compare("queries " + problem.name(), problem, halves, "one fewer", base, halves, 1.25);
      }
    }
    for (const Problem& base : {Problem{9, 3, 1, 2048, 64}, Problem{32, 8, 1, 1024, 128}}) {
      Problem problem = base;
      problem.keys *= 10;
      compare("ten times the keys " + problem.name(), problem, real(problem), "a tenth", base, real(base), 1.1);
    }
  }

  void on_two_threads() {
    Report report("Two threads", {{"work", -46}, {"one", 13}, {"two", 13}, {"ratio", 6}, {"target", -10}});
    for (const Problem& problem : {small_prompt, wide_prompt, Problem{6, 6, 1500, 1500, 64}, Problem{9, 3, 1, 128, 64},
                                   Problem{9, 3, 1, 2048, 64}, Problem{8, 1, 1, 8192, 128}, large_token}) {
      std::string name = "threads " + problem.name();
      add_rows(report, name, [&] {
        Attention work(problem);
        Loop one = attend(work, {Element::fp16, true}).ours;
        ours::set_num_threads(2);
        Loop two = attend(work, {Element::fp16, true}).ours;
        ours::set_num_threads(1);
        check_agreement(one, {two}, {work.y}, {});
        auto samples = time({one, two});
        Quartiles speedup = ratio(samples[0], samples[1]);
        report.print({name, time_cell(samples[0]), time_cell(samples[1]), ratio_cell(speedup.median),
                      problem.queries > 1 ? at_least(1.8, speedup) : ""});
      });
    }
  }

  const Options& options_;
  const int num_threads_;
  const Peak peak_ = fma_peak();
  bool all_agree_ = true;
};

}  // namespace

bool run_attention(const Options& options) {
  Peak peak = fma_peak();
  printf("ONNX Runtime %s. One core's peak is %.0f GFLOP/s.\n", onnxruntime::start().c_str(),
         peak.flops / least_seconds(peak.loop, 0.05) / 1e9);
  bool all_agree = true;
  for (int count : options.thread_counts) {
    set_num_threads(count);
    onnxruntime::set_num_threads(count);
    all_agree &= Bench(options, count).run();
  }
  return all_agree;
}
