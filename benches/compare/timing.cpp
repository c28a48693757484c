#include "timing.hpp"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <filesystem>
#include <fstream>
#include <thread>

namespace {

// A shorter call is warmed up before each sample, which wakes its pool and refills the caches.
constexpr double long_call = 0.03;

double now() { return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count(); }

double seconds_of(const Loop& loop, size_t repetitions) {
  double start = now();
  loop(repetitions);
  return now() - start;
}

int num_running_threads() {
  int count = 0;
  for (const auto& task : std::filesystem::directory_iterator("/proc/self/task")) {
    std::string status;
    std::getline(std::ifstream(task.path() / "stat"), status);
    count += status.find(") R ") != std::string::npos;
  }
  return count;
}

// A pool's workers spin for a while after their last job, on a core that the next contestant needs.
void wait_for_workers_to_sleep() {
  for (double start = now(); num_running_threads() > 1; std::this_thread::yield()) {
    if (now() - start > 5) throw std::runtime_error("a contestant's threads never go to sleep");
  }
}

// Raises `repetitions` until a sample lasts at least half as long as wanted.
double sample(const Loop& loop, size_t& repetitions, double wanted_seconds) {
  while (true) {
    double seconds = seconds_of(loop, repetitions);
    if (seconds >= wanted_seconds / 2) return seconds / repetitions;
    repetitions = std::ceil(repetitions * std::min(wanted_seconds / seconds, 100.0));
  }
}

}  // namespace

std::vector<Samples> time_interleaved(const std::vector<Loop>& loops, const Effort& effort) {
  std::vector<Samples> samples(loops.size());
  std::vector<size_t> repetitions(loops.size(), 1);
  double start = now();
  for (size_t round = 0; round < effort.max_rounds; round++) {
    if (round >= effort.min_rounds && now() - start > effort.total_seconds) break;
    for (size_t turn = 0; turn < loops.size(); turn++) {
      size_t i = (round + turn) % loops.size();
      if (!loops[i]) continue;
      wait_for_workers_to_sleep();
      if (round == 0 || samples[i].back() < long_call) loops[i]((repetitions[i] + 2) / 3);
      samples[i].push_back(sample(loops[i], repetitions[i], effort.sample_seconds));
    }
  }
  return samples;
}

Quartiles quartiles(Samples samples) {
  std::ranges::sort(samples);
  auto at = [&](double share) {
    double place = share * (samples.size() - 1);
    return std::lerp(samples[size_t(place)], samples[size_t(std::ceil(place))], place - std::floor(place));
  };
  return {at(0.25), at(0.5), at(0.75)};
}

Quartiles ratio(const Samples& numerators, const Samples& denominators) {
  Samples ratios(numerators.size());
  std::ranges::transform(numerators, denominators, ratios.begin(), std::divides());
  return quartiles(ratios);
}

double least_seconds(const Loop& loop, double seconds) {
  wait_for_workers_to_sleep();
  size_t repetitions = 1;
  double least = INFINITY;
  for (double start = now(); now() - start < seconds;) least = std::min(least, sample(loop, repetitions, 1e-3));
  return least;
}

void spin(const Loop& loop, double seconds) {
  size_t repetitions = 1;
  for (double start = now(); now() - start < seconds;) sample(loop, repetitions, 0.01);
}
