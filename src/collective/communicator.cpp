#include "collective/communicator.h"

#include <dlfcn.h>
#include <mpi.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <thread>

#include "base/error.h"
#include "collective/installation.h"

// MPI ends the job on an error of its own, so no call's result needs checking.

namespace lockstep {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

/// Open MPI, loaded when first needed and not linked: merely loading the network libraries behind it takes 0.4 s, which
/// every command of a lone worker would pay.
class Library {
  static void* load() {
    void* library = dlopen(installed(LOCKSTEP_MPI_LIBRARY).c_str(), RTLD_LAZY | RTLD_GLOBAL);
    if (library == nullptr) library = dlopen("libmpi.so.40", RTLD_LAZY | RTLD_GLOBAL);
    if (library == nullptr)
      fail("can't load Open MPI: {}\nInstall Lockstep again, or add its folder to LD_LIBRARY_PATH.", dlerror());
    return library;
  }

  template <typename Pointer>
  Pointer find(const char* name) const {
    void* address = dlsym(library_, name);
    if (address == nullptr) fail("{} is not Open MPI: it has no {}", LOCKSTEP_MPI_LIBRARY, name);
    return reinterpret_cast<Pointer>(address);
  }

  void* library_ = load();

 public:
// NOLINTNEXTLINE(bugprone-macro-parentheses): `member` is being declared.
#define LOCKSTEP_MPI_FUNCTION(member, name) const decltype(&(name)) member = find<decltype(&(name))>(#name)
  LOCKSTEP_MPI_FUNCTION(abort, MPI_Abort);
  LOCKSTEP_MPI_FUNCTION(comm_free, MPI_Comm_free);
  LOCKSTEP_MPI_FUNCTION(comm_rank, MPI_Comm_rank);
  LOCKSTEP_MPI_FUNCTION(comm_size, MPI_Comm_size);
  LOCKSTEP_MPI_FUNCTION(comm_split, MPI_Comm_split);
  LOCKSTEP_MPI_FUNCTION(comm_split_type, MPI_Comm_split_type);
  LOCKSTEP_MPI_FUNCTION(finalize, MPI_Finalize);
  LOCKSTEP_MPI_FUNCTION(finalized, MPI_Finalized);
  LOCKSTEP_MPI_FUNCTION(get_library_version, MPI_Get_library_version);
  LOCKSTEP_MPI_FUNCTION(ibarrier, MPI_Ibarrier);
  LOCKSTEP_MPI_FUNCTION(init_thread, MPI_Init_thread);
  LOCKSTEP_MPI_FUNCTION(initialized, MPI_Initialized);
  LOCKSTEP_MPI_FUNCTION(iprobe, MPI_Iprobe);
  LOCKSTEP_MPI_FUNCTION(irecv, MPI_Irecv);
  LOCKSTEP_MPI_FUNCTION(isend, MPI_Isend);
  LOCKSTEP_MPI_FUNCTION(recv, MPI_Recv);
  LOCKSTEP_MPI_FUNCTION(request_free, MPI_Request_free);
  LOCKSTEP_MPI_FUNCTION(testall, MPI_Testall);
#undef LOCKSTEP_MPI_FUNCTION
  MPI_Comm world = find<MPI_Comm>("ompi_mpi_comm_world");
  MPI_Datatype byte = find<MPI_Datatype>("ompi_mpi_byte");
  MPI_Info no_info = find<MPI_Info>("ompi_mpi_info_null");
  int* abort_delay = find<int*>("opal_abort_delay");  ///< The parameter of that name, in seconds.
};

const Library& mpi() {
  static const Library library;
  return library;
}

enum Tag { kExchangeTag, kRollCallTag, kPingTag };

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
    mpi().testall(static_cast<int>(requests.size()), requests.data(), &done, MPI_STATUSES_IGNORE);
  }
  return done != 0;
}

template <typename Byte, typename Start>
void start_pieces(Start start, std::span<Byte> bytes, int peer, MPI_Comm handle, std::vector<MPI_Request>& requests) {
  for (size_t at = 0; at < bytes.size(); at += kPieceBytes) {
    const auto count = static_cast<int>(std::min(kPieceBytes, bytes.size() - at));
    start(bytes.data() + at, count, mpi().byte, peer, kExchangeTag, handle, &requests.emplace_back());
  }
}

}  // namespace

struct Communicator::Handle {
  ~Handle() {
    int ended = 0;
    mpi().finalized(&ended);
    if (ended == 0 && comm != mpi().world) mpi().comm_free(&comm);
  }

  MPI_Comm comm = mpi().world;
};

Communicator Communicator::start_mpi() {
  int started = 0;
  mpi().initialized(&started);
  if (started != 0) fail("MPI has already been started in this process, which can therefore join no other job");
  int threading = 0;
  mpi().init_thread(nullptr, nullptr, MPI_THREAD_MULTIPLE, &threading);
  if (threading < MPI_THREAD_MULTIPLE) {
    fail("{} was built without MPI_THREAD_MULTIPLE\nUse the Open MPI of Lockstep's environment.", mpi_version());
  }
  // When a worker dies, its peers see a socket close and abort. They must not be quicker than the launcher's news of
  // the death, or it blames one of them.
  constexpr int kDeferenceSeconds = 3;
  if (*mpi().abort_delay == 0) *mpi().abort_delay = kDeferenceSeconds;
  return Communicator(std::make_unique<Handle>());
}

void Communicator::end_mpi() { mpi().finalize(); }

void Communicator::abort_mpi(int status) {
  *mpi().abort_delay = 0;
  mpi().abort(mpi().world, status);
  std::_Exit(status);
}

std::string Communicator::mpi_version() {
  std::array<char, MPI_MAX_LIBRARY_VERSION_STRING> text{};
  int length = 0;
  mpi().get_library_version(text.data(), &length);
  const std::string version = text.data();
  return version.substr(0, version.find_first_of(",\n"));
}

Communicator::Communicator(std::unique_ptr<Handle> handle) : handle_(std::move(handle)) {
  mpi().comm_rank(handle_->comm, &rank_);
  mpi().comm_size(handle_->comm, &size_);
}

Communicator::Communicator(Communicator&&) noexcept = default;
Communicator::~Communicator() = default;

bool Communicator::spans_job() const {
  int processes = 0;
  mpi().comm_size(mpi().world, &processes);
  return size_ == processes;
}

Communicator Communicator::duplicate() const { return split(0); }

Communicator Communicator::split(int colour) const {
  barrier();  // MPI would spin until the last member came.
  auto part = std::make_unique<Handle>();
  mpi().comm_split(handle_->comm, colour, rank_, &part->comm);
  return Communicator(std::move(part));
}

Communicator Communicator::split_by_host() const {
  barrier();
  auto part = std::make_unique<Handle>();
  mpi().comm_split_type(handle_->comm, MPI_COMM_TYPE_SHARED, rank_, mpi().no_info, &part->comm);
  return Communicator(std::move(part));
}

void Communicator::exchange(const Outgoing& outgoing, const Incoming& incoming, const std::stop_token& stop) const {
  const Clock::time_point started = Clock::now();
  std::vector<MPI_Request> requests;
  // Each member starts with a different peer, so that no one member is everyone's first. Sends go before receives,
  // since starting a receive may copy a whole message, which the peer would spend waiting for ours.
  for (int step = 1; step < size_; ++step) {
    const int peer = (rank_ + step) % size_;
    start_pieces(mpi().isend, outgoing[peer], peer, handle_->comm, requests);
  }
  for (int step = 1; step < size_; ++step) {
    const int peer = (rank_ + size_ - step) % size_;
    start_pieces(mpi().irecv, incoming[peer], peer, handle_->comm, requests);
  }
  std::ranges::copy(outgoing[rank_], incoming[rank_].begin());
  for (Backoff backoff; !all_done(requests); backoff.pause()) {
    if (stop.stop_requested()) fail("the group ended while a sum was under way");
  }
  waited_ += Clock::now() - started;
}

void Communicator::barrier() const {
  const Clock::time_point started = Clock::now();
  MPI_Request request{};
  mpi().ibarrier(handle_->comm, &request);
  for (Backoff backoff; !all_done({&request, 1});) backoff.pause();
  waited_ += Clock::now() - started;
}

std::vector<bool> Communicator::roll_call(std::chrono::milliseconds patience) const {
  std::vector<MPI_Request> calls(size_);
  std::vector<MPI_Request> answers(size_);
  for (int peer = 0; peer < size_; ++peer) {
    mpi().irecv(nullptr, 0, mpi().byte, peer, kRollCallTag, handle_->comm, &answers[peer]);
    mpi().isend(nullptr, 0, mpi().byte, peer, kRollCallTag, handle_->comm, &calls[peer]);
  }
  const Clock::time_point deadline = Clock::now() + patience;
  for (Backoff backoff; !(all_done(calls) && all_done(answers)) && Clock::now() < deadline;) backoff.pause();

  std::vector<bool> present(size_);
  for (int peer = 0; peer < size_; ++peer) present[peer] = all_done({&answers[peer], 1});
  return present;
}

void Communicator::ping_all() const {
  for (int step = 1; step < size_; ++step) {
    MPI_Request request{};
    mpi().isend(nullptr, 0, mpi().byte, (rank_ + step) % size_, kPingTag, handle_->comm, &request);
    mpi().request_free(&request);
  }
}

std::vector<int> Communicator::take_pings() const {
  std::vector<int> peers;
  // A probe that fails drives MPI onward, by only a little, so one miss does not show that nothing has come.
  constexpr int kMisses = 4;
  for (int misses = 0; misses < kMisses;) {
    int found = 0;
    MPI_Status status{};
    mpi().iprobe(MPI_ANY_SOURCE, kPingTag, handle_->comm, &found, &status);
    misses = found == 0 ? misses + 1 : 0;
    if (found == 0) continue;
    mpi().recv(nullptr, 0, mpi().byte, status.MPI_SOURCE, kPingTag, handle_->comm, MPI_STATUS_IGNORE);
    peers.push_back(status.MPI_SOURCE);
  }
  return peers;
}

}  // namespace lockstep
