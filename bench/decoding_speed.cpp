// Times greedy decoding of 32 tokens after 128, with the key-value cache and without, on random weights of MiniLM's
// shape. Usage: decoding_speed [THREADS [BATCH]]
#include <fmt/format.h>

#include <chrono>
#include <limits>
#include <thread>

#include "base/memory.h"
#include "base/numbers.h"
#include "models/decoding/decoding.h"
#include "models/uncached_continuations.h"
#include "ops/cpu/processor.h"

namespace lockstep {
namespace {

constexpr int kSourceTokens = 128;
constexpr int kTargetTokens = 32;
constexpr int kVocabulary = 30522;
constexpr int kRounds = 3;

using Texts = std::vector<std::vector<int32_t>>;

struct Timing {
  double seconds =
      std::numeric_limits<double>::max();  ///< Of the quickest round. The first also compiles the products.
  Texts written;

  void add_round(Continuations& model, const Texts& prompts) {
    const auto started = std::chrono::steady_clock::now();
    // With the end token banned, every continuation has the full length.
    written = decode(model, prompts, {.most_tokens = kTargetTokens, .end_token = 0, .banned = {0}});
    seconds = std::min(seconds, std::chrono::duration<double>(std::chrono::steady_clock::now() - started).count());
  }
};

void compare(Precision precision, int threads, int64_t batch) {
  keep_freed_memory();
  const Compute compute = make_cpu_compute(precision, threads);
  Weights weights(compute, Random(), std::nullopt);
  const EncoderConfig config{.vocabulary = kVocabulary,
                             .width = 384,
                             .layers = 6,
                             .heads = 12,
                             .inner_width = 1536,
                             .positions = 512,
                             .segments = 2};
  const Encoder encoder(config, weights, /*recompute=*/false);
  const LanguageHead head(encoder, weights, IfMissing::initialize);
  Texts prompts(batch);
  for (int64_t i = 0; i < batch * kSourceTokens; ++i) {
    prompts[i / kSourceTokens].push_back(static_cast<int32_t>(Random().below(kVocabulary, i)));
  }

  CachedContinuations with_cache(encoder, head, compute, PromptKind::prefix);
  UncachedContinuations without_cache(encoder, head, PromptKind::prefix);
  Timing cached;
  Timing uncached;
  for (int round = 0; round < kRounds; ++round) {
    cached.add_round(with_cache, prompts);
    uncached.add_round(without_cache, prompts);
  }
  int64_t same = 0;
  for (int64_t i = 0; i < batch; ++i) same += cached.written[i] == uncached.written[i] ? 1 : 0;
  fmt::print("{}, {} threads, batch {}: cached {:.3f} s, uncached {:.3f} s, {:.1f} x; {} of {} texts the same\n",
             name_of(precision), threads, batch, cached.seconds, uncached.seconds, uncached.seconds / cached.seconds,
             same, batch);
}

}  // namespace
}  // namespace lockstep

int main(int count, char** arguments) {
  const auto threads = count > 1 ? lockstep::parse_integer(arguments[1]) : std::thread::hardware_concurrency();
  const auto batch = count > 2 ? lockstep::parse_integer(arguments[2]) : 8;
  if (threads < 1 || batch < 1) {
    fmt::print(stderr, "usage: decoding_speed [THREADS [BATCH]]\n");
    return 2;
  }
  lockstep::compare(lockstep::Precision::fp32, static_cast<int>(*threads), *batch);
  if (lockstep::cpu::Processor::current().bf16)
    lockstep::compare(lockstep::Precision::bf16, static_cast<int>(*threads), *batch);
}
