#include "serve/batcher.h"

#include "serve/http.h"

namespace lockstep {

Batcher::Batcher(int64_t batch_size, int64_t capacity)
    : batch_size_(batch_size), capacity_(capacity), thread_([this](const std::stop_token& stop) {
        for (std::vector<Item> batch; !(batch = take_batch(stop)).empty();) compute(batch);
      }) {}

std::vector<Json> Batcher::run(const Work& work, std::vector<Json> inputs) {
  std::vector<std::future<Json>> futures;
  futures.reserve(inputs.size());
  {
    const std::scoped_lock lock(mutex_);
    if (held_ + std::ssize(inputs) > capacity_) {
      throw Refusal(Status::overloaded, "Overloaded",
                    fmt::format("the queue is full, at {} inputs (--max-queue); try again shortly", capacity_));
    }
    held_ += std::ssize(inputs);
    for (Json& input : inputs) {
      waiting_.push_back({&work, std::move(input)});
      futures.push_back(waiting_.back().answer.get_future());
    }
  }
  arrived_.notify_one();

  futures.back().wait();  // The others come before it, so this thread wakes once.
  std::vector<Json> answers;
  answers.reserve(futures.size());
  for (std::future<Json>& future : futures) answers.push_back(future.get());
  return answers;
}

int64_t Batcher::held() const {
  const std::scoped_lock lock(mutex_);
  return held_;
}

std::vector<Batcher::Item> Batcher::take_batch(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  arrived_.wait(lock, stop, [&] { return !waiting_.empty(); });
  std::vector<Item> batch;
  for (auto item = waiting_.begin(); item != waiting_.end() && std::ssize(batch) < batch_size_;) {
    if (batch.empty() || item->work == batch[0].work) {
      batch.push_back(std::move(*item));
      item = waiting_.erase(item);
    } else {
      ++item;
    }
  }
  return batch;
}

void Batcher::compute(std::vector<Item>& batch) {
  std::vector<Json> inputs;
  inputs.reserve(batch.size());
  for (Item& item : batch) inputs.push_back(std::move(item.input));
  std::vector<Json> answers;
  std::exception_ptr failure;
  try {
    answers = (*batch[0].work)(inputs);
  } catch (...) {
    failure = std::current_exception();
  }
  {
    // Room is made first, since a caller that has its answer may come straight back.
    const std::scoped_lock lock(mutex_);
    held_ -= std::ssize(batch);
  }
  for (size_t i = 0; i < batch.size(); ++i) {
    failure ? batch[i].answer.set_exception(failure) : batch[i].answer.set_value(std::move(answers[i]));
  }
}

}  // namespace lockstep
