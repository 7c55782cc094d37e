// Prints the GFLOP/s that this many threads reach with nothing but multiply-adds on registers.
//   g++ -O2 -march=native -pthread peak.cpp -o peak && ./peak THREADS
#include <algorithm>
#include <chrono>
#include <iostream>
#include <string>
#include <thread>
#include <vector>

namespace {

#if defined(__AVX512F__)
constexpr int kLanes = 16;
#elif defined(__AVX__)
constexpr int kLanes = 8;
#else
constexpr int kLanes = 4;
#endif
using Vec = float __attribute__((vector_size(4 * kLanes)));

// Enough chains to hide the latency of each.
constexpr int kChains = 12;
constexpr long kRounds = 50'000'000;

void multiply_and_add() {
  volatile float unknown = 0.5F;
  const Vec factor = unknown - Vec{};
  Vec sums[kChains];
#pragma GCC unroll kChains
  for (Vec& sum : sums) sum = unknown - Vec{};
  for (long round = 0; round < kRounds; ++round) {
#pragma GCC unroll kChains
    for (Vec& sum : sums) sum = sum * factor + factor;
  }
#pragma GCC unroll kChains
  for (const Vec& sum : sums) unknown = sum[0];
}

double rate_of(int count) {
  const auto start = std::chrono::steady_clock::now();
  std::vector<std::thread> threads;
  for (int i = 0; i < count; ++i) threads.emplace_back(multiply_and_add);
  for (std::thread& thread : threads) thread.join();
  const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
  return 2e-9 * kLanes * kChains * kRounds * count / time.count();
}

}  // namespace

int main(int count, char** arguments) {
  double best = 0;
  for (int run = 0; run < 10; ++run) {
    best = std::max(best, rate_of(count > 1 ? std::stoi(arguments[1]) : 1));
  }
  std::cout << best << "\n";
}
