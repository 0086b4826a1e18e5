#include "cluster/link.h"

#include <mpi.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <thread>

#include "base/error.h"

// MPI ends the job on an error of its own, so no call's result needs checking.

namespace lockstep {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

/// MPI counts in `int`, so longer messages go in pieces.
constexpr size_t kPieceBytes = size_t{1} << 30;

/// Paces a polling loop. A short wait polls eagerly, for low latency. A longer one sleeps, for a small fraction of the
/// time waited so far, which leaves the core to whoever it is waiting for.
class Backoff {
 public:
  void pause() {
    const Clock::time_point now = Clock::now();
    // MPI reports nothing until a whole message is through, but a poll that took long has been moving its data.
    if (now - resumed_ > kIdlePoll) busy_ = now;
    if (now - busy_ < kEagerWait) {
      std::this_thread::yield();
    } else {
      std::this_thread::sleep_for(std::min<Clock::duration>((now - started_) / 16, kLongestSleep));
      busy_ = {};
    }
    resumed_ = Clock::now();
  }

 private:
  static constexpr auto kIdlePoll = 20us;
  static constexpr auto kEagerWait = 100us;
  static constexpr auto kLongestSleep = 1ms;

  Clock::time_point started_ = Clock::now();
  Clock::time_point busy_ = started_;
  Clock::time_point resumed_ = started_;
};

bool all_done(std::span<MPI_Request> requests) {
  // A test that fails drives MPI onward but does not look again, which would cost a pause.
  int done = 0;
  for (int look = 0; look < 2 && done == 0; ++look) {
    MPI_Testall(static_cast<int>(requests.size()), requests.data(), &done, MPI_STATUSES_IGNORE);
  }
  return done != 0;
}

template <typename Byte, typename Start>
void start_pieces(Start start, std::span<Byte> bytes, int peer, MPI_Comm handle, std::vector<MPI_Request>& requests) {
  for (size_t at = 0; at < bytes.size(); at += kPieceBytes) {
    const auto count = static_cast<int>(std::min(kPieceBytes, bytes.size() - at));
    start(bytes.data() + at, count, MPI_BYTE, peer, 0, handle, &requests.emplace_back());
  }
}

}  // namespace

struct Link::Communicator {
  ~Communicator() {
    int ended = 0;
    MPI_Finalized(&ended);
    if (ended == 0 && handle != MPI_COMM_WORLD) MPI_Comm_free(&handle);
  }

  MPI_Comm handle = MPI_COMM_WORLD;
};

Link Link::start_mpi() {
  int started = 0;
  MPI_Initialized(&started);
  if (started != 0) fail("MPI has already been started in this process, which can therefore join no other job");
  int threading = 0;
  MPI_Init_thread(nullptr, nullptr, MPI_THREAD_MULTIPLE, &threading);
  if (threading < MPI_THREAD_MULTIPLE) {
    fail("{} was built without MPI_THREAD_MULTIPLE\nUse the Open MPI of Lockstep's environment.", mpi_version());
  }
  return Link(std::make_unique<Communicator>());
}

void Link::end_mpi() { MPI_Finalize(); }

void Link::abort_mpi(int status) {
  MPI_Abort(MPI_COMM_WORLD, status);
  std::_Exit(status);
}

std::string Link::mpi_version() {
  std::array<char, MPI_MAX_LIBRARY_VERSION_STRING> text{};
  int length = 0;
  MPI_Get_library_version(text.data(), &length);
  const std::string version = text.data();
  return version.substr(0, version.find_first_of(",\n"));
}

Link::Link(std::unique_ptr<Communicator> communicator) : communicator_(std::move(communicator)) {
  MPI_Comm_rank(communicator_->handle, &rank_);
  MPI_Comm_size(communicator_->handle, &size_);
}

Link::Link(Link&&) noexcept = default;
Link::~Link() = default;

bool Link::spans_job() const {
  int processes = 0;
  MPI_Comm_size(MPI_COMM_WORLD, &processes);
  return size_ == processes;
}

Link Link::duplicate() const { return split(0); }

Link Link::split(int colour) const {
  barrier();  // MPI would spin until the last member came.
  auto part = std::make_unique<Communicator>();
  MPI_Comm_split(communicator_->handle, colour, rank_, &part->handle);
  return Link(std::move(part));
}

Link Link::split_by_host() const {
  barrier();
  auto part = std::make_unique<Communicator>();
  MPI_Comm_split_type(communicator_->handle, MPI_COMM_TYPE_SHARED, rank_, MPI_INFO_NULL, &part->handle);
  return Link(std::move(part));
}

void Link::exchange(const Outgoing& outgoing, const Incoming& incoming, const std::stop_token& stop) const {
  std::vector<MPI_Request> requests;
  // Each member starts with a different peer, so that no one member is everyone's first. Sends go before receives,
  // since starting a receive may copy a whole message, which the peer would spend waiting for ours.
  for (int step = 1; step < size_; ++step) {
    const int peer = (rank_ + step) % size_;
    start_pieces(MPI_Isend, outgoing[peer], peer, communicator_->handle, requests);
  }
  for (int step = 1; step < size_; ++step) {
    const int peer = (rank_ + size_ - step) % size_;
    start_pieces(MPI_Irecv, incoming[peer], peer, communicator_->handle, requests);
  }
  std::ranges::copy(outgoing[rank_], incoming[rank_].begin());
  for (Backoff backoff; !all_done(requests); backoff.pause()) {
    if (stop.stop_requested()) fail("the group ended while a sum was under way");
  }
}

void Link::barrier() const {
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Ibarrier(communicator_->handle, &request);
  for (Backoff backoff; !all_done({&request, 1});) backoff.pause();
}

std::vector<bool> Link::roll_call(std::chrono::milliseconds patience) const {
  constexpr int kTag = 1;
  std::vector<MPI_Request> calls(size_);
  std::vector<MPI_Request> answers(size_);
  for (int peer = 0; peer < size_; ++peer) {
    MPI_Irecv(nullptr, 0, MPI_BYTE, peer, kTag, communicator_->handle, &answers[peer]);
    MPI_Isend(nullptr, 0, MPI_BYTE, peer, kTag, communicator_->handle, &calls[peer]);
  }
  const Clock::time_point deadline = Clock::now() + patience;
  for (Backoff backoff; !(all_done(calls) && all_done(answers)) && Clock::now() < deadline;) backoff.pause();

  std::vector<bool> present(size_);
  for (int peer = 0; peer < size_; ++peer) present[peer] = all_done({&answers[peer], 1});
  return present;
}

}  // namespace lockstep
