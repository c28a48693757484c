// The command line, and the description of the machine that heads every report.
#include <fnmatch.h>
#include <getopt.h>
#include <malloc.h>

#include <algorithm>
#include <fstream>
#include <thread>

#include "contestants.hpp"
#include "options.hpp"

namespace {

const char usage[] = R"(Usage: benches/run [OPTION]... [FILTER]...
Times tensorcore beside libtorch and XNNPACK. Runs the rows whose names contain a FILTER, in which * is
a wildcard and a leading ^ is the start, or all rows. Fails if results disagree;
a missed target is only reported.

  --threads N     only with N threads (default: 1 and 2; the sweep and attention: 1)
  --quick         fewer and shorter samples
  --main          only the main rows
  --sweep         random cases beside libtorch and beside their neighbours, instead of the table
  --attention     attention beside libtorch and ONNX Runtime, instead of the table
  --alone         attention without its peers
  --seed N        the sweep's seed (default 1)
  --cases N       the sweep's length (default 3000)
  --case N        only that case of the sweep; may be repeated
  --spin SECONDS  run only tensorcore, this long for each row or case, for a profiler
  --help          build everything, and print this

TENSORCORE_LIBRARY names a libtensorcore.so to time instead of building one, and TENSORCORE_INCLUDE
the folder of its header.
docs/performance.md names the variables that hold tensorcore and libtorch to AVX2.
)";

size_t number(const std::string& digits, size_t least) {
  bool is_number = !digits.empty() && digits.size() < 10 && std::ranges::all_of(digits, isdigit);
  if (is_number && std::stoul(digits) >= least) return std::stoul(digits);
  throw std::runtime_error("'" + digits + "' is not a number from " + std::to_string(least) + " to 999999999");
}

Options parse(int argc, char** argv) {
  const option known[] = {{"threads", 1, nullptr, 't'}, {"quick", 0, nullptr, 'q'}, {"sweep", 0, nullptr, 'w'},
                          {"seed", 1, nullptr, 's'},    {"cases", 1, nullptr, 'n'}, {"case", 1, nullptr, 'c'},
                          {"spin", 1, nullptr, 'p'},    {"help", 0, nullptr, 'h'},  {"main", 0, nullptr, 'm'},
                          {"attention", 0, nullptr, 'a'}, {"alone", 0, nullptr, 'l'}, {}};
  Options options;
  for (int found; (found = getopt_long(argc, argv, "", known, nullptr)) != -1;) {
    switch (found) {
      case 't': options.thread_counts.push_back(number(optarg, 1)); break;
      case 'q': options.is_quick = true; break;
      case 'm': options.is_main_only = true; break;
      case 'w': options.is_sweep = true; break;
      case 'a': options.is_attention = true; break;
      case 'l': options.is_attention = options.is_alone = true; break;
      case 's': options.seed = number(optarg, 0); break;
      case 'n': options.num_cases = number(optarg, 1); break;
      case 'c': options.cases.push_back(number(optarg, 0)); break;
      case 'p': options.spin_seconds = number(optarg, 1); break;
      default: fputs(usage, found == 'h' ? stdout : stderr); exit(found == 'h' ? 0 : 2);
    }
  }
  options.filters.assign(argv + optind, argv + argc);
  options.is_sweep |= !options.cases.empty();
  if (options.thread_counts.empty()) options.thread_counts = options.is_table() ? std::vector{1, 2} : std::vector{1};
  return options;
}

std::string cpu_field(const std::string& name) {
  std::ifstream file("/proc/cpuinfo");
  for (std::string line; std::getline(file, line);) {
    if (line.starts_with(name + "\t")) return line.substr(line.find(':') + 2);
  }
  return "unknown";
}

}  // namespace

bool Options::selects(const std::string& name) const {
  return filters.empty() || std::ranges::any_of(filters, [&](const std::string& filter) {
           std::string pattern = "*";
           for (char letter : filter) pattern += letter == '[' ? std::string("\\[") : std::string(1, letter);
           return fnmatch((pattern + "*").c_str(), ("^" + name).c_str(), 0) == 0;
         });
}

void set_num_threads(int count) {
  ours::set_num_threads(count);
  libtorch::set_num_threads(count);
  xnnpack::set_num_threads(count);
}

int main(int argc, char** argv) try {
  Options options = parse(argc, argv);
  setlinebuf(stdout);
  // The highest that malloc's thresholds adapt to. With lower ones, libtorch faults its temporaries' pages in at every call.
  mallopt(M_MMAP_THRESHOLD, 32 << 20);
  mallopt(M_TRIM_THRESHOLD, 64 << 20);
  printf("CPU: %s (family %s, model %s), %u cores\n", cpu_field("model name").c_str(), cpu_field("cpu family").c_str(),
         cpu_field("model").c_str(), std::thread::hardware_concurrency());
  printf("Versions: tensorcore %s (%s), libtorch %s, XNNPACK from %s\n", tc_get_version(), tc_get_isa(),
         libtorch::start().c_str(), xnnpack::start().c_str());
  bool all_agree = options.is_table() ? run_table(options) : options.is_sweep ? run_sweep(options) : run_attention(options);
  if (options.is_table() && !options.is_main_only) run_scaling(options);
  set_num_threads(1);
  return all_agree ? 0 : 1;
} catch (const std::exception& error) {
  fprintf(stderr, "benches/run: %s\n", error.what());
  return 1;
}
