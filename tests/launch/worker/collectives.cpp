#include <algorithm>
#include <chrono>
#include <cmath>
#include <ctime>
#include <limits>
#include <thread>

#include "base/error.h"
#include "base/random.h"
#include "scenarios.h"

#define CHECK(condition) \
  if (!(condition)) fail("{}:{}: {}", __FILE__, __LINE__, #condition)

namespace lockstep::test {
namespace {

using namespace std::chrono_literals;

/// Of such different sizes that the order of a sum shows in its bits.
std::vector<float> terms_of(int rank, size_t count) {
  const Random random(rank);
  std::vector<float> terms(count);
  for (size_t i = 0; i < count; ++i) terms[i] = static_cast<float>((random.uniform(i) - 0.5) * (1 << ((i + rank) % 9)));
  return terms;
}

std::vector<float> sum_in_rank_order(int size, size_t count) {
  std::vector<float> sum = terms_of(0, count);
  for (int rank = 1; rank < size; ++rank) std::ranges::transform(sum, terms_of(rank, count), sum.begin(), std::plus());
  return sum;
}

void reductions(Job& job, const Arguments&) {
  const Group& group = job.world();
  const int size = group.size();
  for (const size_t count : {0, 1, 2, 512, 513, 100'003, (1 << 20) + 1}) {
    std::vector<float> values = terms_of(group.rank(), count);
    group.all_reduce<float>(values);
    CHECK(values == sum_in_rank_order(size, count));
  }
  CHECK(group.sum(int64_t{1} << (40 + group.rank())) == ((int64_t{1} << size) - 1) << 40);
  CHECK(group.max(group.rank()) == size - 1);
  CHECK(std::isnan(group.max(group.rank() == size - 1 ? std::numeric_limits<double>::quiet_NaN() : 1.0)));
  std::vector<double> lowest(1000, 5.0 - group.rank());
  group.all_reduce<double>(lowest, Reduction::min);
  CHECK(lowest == std::vector<double>(1000, 6.0 - size));
}

/// Rank r sends rank s the value 10 r + s, r + s times, so some messages are empty.
void check_all_to_all(const Group& group) {
  Gathered<int64_t> sent;
  Gathered<int64_t> expected;
  for (int peer = 0; peer < group.size(); ++peer) {
    sent.counts.push_back(group.rank() + peer);
    sent.values.insert(sent.values.end(), group.rank() + peer, (10 * group.rank()) + peer);
    expected.values.insert(expected.values.end(), group.rank() + peer, (10 * peer) + group.rank());
  }
  const Gathered<int64_t> received = group.all_to_all<int64_t>(sent.values, sent.counts);
  CHECK(received.values == expected.values);
  CHECK(received.counts == sent.counts);
}

void exchanges(Job& job, const Arguments&) {
  const Group& group = job.world();
  const auto text_of = [](int rank) { return std::string(rank * size_t{70'000}, static_cast<char>(rank)); };
  std::vector<std::string> texts;
  std::string joined;
  for (int rank = 0; rank < group.size(); ++rank) joined += texts.emplace_back(text_of(rank));

  const Gathered<char> all = group.all_gather<char>(text_of(group.rank()));
  CHECK(std::ranges::equal(all.values, joined));
  CHECK(all.counts.back() == std::ssize(texts.back()));
  CHECK(group.gather(text_of(group.rank())) == (group.leads() ? texts : std::vector<std::string>()));
  CHECK(group.broadcast(fmt::format("from {}", group.rank())) == "from 0");
  check_all_to_all(group);

  const Group half = group.split(group.rank() % 2 == 0 ? 7 : -7);
  CHECK(half.rank() == group.rank() / 2);
  CHECK(half.sum(1) == (group.size() + 1 - (group.rank() % 2)) / 2);
  check_all_to_all(half);
}

std::span<char> bytes_of(std::vector<float>& values) {
  return {reinterpret_cast<char*>(values.data()), values.size() * sizeof(float)};
}

void background_sums(Job& job, const Arguments&) {
  const Group& group = job.world();
  std::vector<std::vector<float>> buckets;
  std::vector<std::future<void>> started;
  for (const size_t each : {700'000, 3, 0, 10'000}) {
    std::vector<float>& bucket = buckets.emplace_back(terms_of(group.rank(), each * group.size()));
    started.push_back(group.start_reduce_scatter(bucket));
    started.push_back(group.start_all_gather(bytes_of(bucket)));
    CHECK(group.sum(1) == group.size());
  }
  // Nothing on this thread drives MPI from here on.
  while (started.back().wait_for(0s) != std::future_status::ready) std::this_thread::sleep_for(1ms);
  for (const std::future<void>& done : started) CHECK(done.wait_for(0s) == std::future_status::ready);
  for (const std::vector<float>& bucket : buckets) CHECK(bucket == sum_in_rank_order(group.size(), bucket.size()));

  // 257 and 259 lie halfway between bf16 numbers, and round to 256 and 260. No sum of them is a bf16 number.
  std::vector<float> values;
  for (int rank = 0; rank < group.size(); ++rank) values.insert(values.end(), {257, 259, std::nanf("")});
  group.start_reduce_scatter(values, /*compress=*/true).get();
  const std::span<float> own = std::span(values).subspan(size_t{3} * group.rank(), 3);
  const auto others = static_cast<float>(group.size() - 1);
  CHECK(own[0] == 257 + (256 * others) && own[1] == 259 + (260 * others) && std::isnan(own[2]));
  CHECK(std::ranges::count(values, 0.0F) == std::ssize(values) - 3);
}

/// Prints the largest share of a core that anyone used while waiting for the leader.
void idle_waits(Job& job, const Arguments&) {
  const Group& group = job.world();
  std::vector<float> values(1200);
  const std::clock_t before = std::clock();
  for (int kind = 0; kind < 4; ++kind) {
    if (group.leads()) std::this_thread::sleep_for(250ms);
    if (kind == 0) group.barrier();
    if (kind == 1) group.all_reduce<float>(values);
    if (kind == 2) group.start_reduce_scatter(values).get();
    if (kind == 3) group.broadcast("late");
  }
  fmt::print("{}\n", group.max(static_cast<double>(std::clock() - before) / CLOCKS_PER_SEC));
}

void long_message(Job& job, const Arguments&) {
  const Group& group = job.world();
  constexpr int64_t kLength = (int64_t{1} << 31) + 5;
  std::vector<char> values(group.leads() ? kLength : 0, 'a');
  if (group.leads()) values.back() = 'z';
  const auto received = group.all_to_all<char>(values, std::vector<int64_t>{0, std::ssize(values)}).values;
  CHECK(group.leads() || (std::ssize(received) == kLength && received[kLength - 2] == 'a' && received.back() == 'z'));
}

template <typename Work>
double median_milliseconds(const Group& group, Work work) {
  std::vector<double> times;
  for (int repeat = 0; repeat < 31; ++repeat) {
    group.barrier();
    const auto start = std::chrono::steady_clock::now();
    work();
    times.push_back(std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count());
  }
  std::ranges::sort(times);
  return times[times.size() / 2];
}

/// The figures in docs/workers.md.
void timings(Job& job, const Arguments&) {
  const Group& group = job.world();
  std::vector<float> values(45'000'000 / sizeof(float));
  fmt::print("one number: {:.4f} ms\n", median_milliseconds(group, [&] { group.sum(1); }));
  fmt::print("45 MB: {:.1f} ms\n", median_milliseconds(group, [&] { group.all_reduce<float>(values); }));
}

}  // namespace

Scenarios collective_scenarios() {
  return {{"reductions", reductions}, {"exchanges", exchanges},       {"background-sums", background_sums},
          {"idle-waits", idle_waits}, {"long-message", long_message}, {"timings", timings}};
}

}  // namespace lockstep::test
