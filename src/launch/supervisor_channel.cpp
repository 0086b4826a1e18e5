#include "launch/supervisor_channel.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <thread>

#include "base/error.h"
#include "base/events.h"
#include "base/numbers.h"
#include "collective/exit_status.h"

namespace lockstep {

namespace fs = std::filesystem;

namespace {

constexpr std::string_view kNoticeMark = "\x1elockstep ";

/// The descriptors that a worker is handed: the standard streams, and then the one for events.
using Handover = std::array<int, 4>;

bool library_listens() { return std::getenv(kEventsVariable) != nullptr; }

/// A message of one byte, with room for a Handover beside it.
struct Envelope {
  char byte = 0;
  iovec body{&byte, 1};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(Handover))> control{};
  msghdr message{.msg_iov = &body, .msg_iovlen = 1, .msg_control = control.data(), .msg_controllen = control.size()};
};

Descriptor new_socket() { return Descriptor(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0)); }

/// Calls `bind` or `connect` with the address of the socket in `folder`.
template <typename Call>
bool attach(Call call, const Descriptor& socket, const fs::path& folder) {
  // An address holds only 107 bytes, so it names the folder through a descriptor.
  const Descriptor handle(open(folder.c_str(), O_PATH | O_CLOEXEC));
  sockaddr_un address{.sun_family = AF_UNIX};
  fmt::format("/proc/self/fd/{}/channel", handle.get()).copy(address.sun_path, sizeof address.sun_path - 1);
  return call(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0;
}

[[noreturn]] void end_as_orphan(const fs::path& folder) {
  std::error_code ignored;
  fs::remove_all(folder, ignored);
  std::_Exit(kFailureStatus);
}

/// The thread holds the channel open until the process ends, so the supervisor hears of that and of nothing earlier.
void end_with_supervisor(const Descriptor& socket, const fs::path& folder) {
  std::thread([line = Descriptor(fcntl(socket.get(), F_DUPFD_CLOEXEC, 0)), folder] {
    for (pollfd hang_up{.fd = line.get(), .events = POLLRDHUP}; poll(&hang_up, 1, -1) <= 0;) continue;
    end_as_orphan(folder);
  }).detach();
  prctl(PR_SET_PDEATHSIG, SIGCONT);  // A job that was suspended must wake to notice.
}

class SocketChannel : public SupervisorChannel {
 public:
  explicit SocketChannel(const fs::path& folder) {
    if (!attach(connect, socket_, folder)) {
      const int reason = errno;
      fail("can't reach the supervisor that {} names, in {}: {}", kJobFolderVariable, folder.string(),
           std::strerror(reason));
    }
    end_with_supervisor(socket_, folder);
  }

  void join(int rank) override {
    tell({Notice::joined, rank});
    Envelope envelope;
    const ssize_t received = TEMP_FAILURE_RETRY(recvmsg(socket_.get(), &envelope.message, MSG_CMSG_CLOEXEC));
    const cmsghdr* header = received > 0 ? CMSG_FIRSTHDR(&envelope.message) : nullptr;
    if (header == nullptr || header->cmsg_len != CMSG_LEN(sizeof(Handover))) fail("the supervisor did not answer");
    Handover streams{};
    std::memcpy(streams.data(), CMSG_DATA(header), sizeof streams);
    for (const int number : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
      const Descriptor stream(streams[number]);
      if (rank == 0 || number == STDERR_FILENO) dup2(stream.get(), number);
    }
    if (library_listens()) {
      send_events_to(fdopen(streams.back(), "w"));
    } else {
      close(streams.back());
    }
  }

  void tell(Notice notice) const override {
    // A supervisor that is suspended must not hold up the watchdog.
    send(socket_.get(), &notice, sizeof notice, MSG_NOSIGNAL | (notice.kind == Notice::alive ? MSG_DONTWAIT : 0));
  }

 private:
  Descriptor socket_ = new_socket();
};

class RelayedChannel : public SupervisorChannel {
 public:
  RelayedChannel() { prctl(PR_SET_PDEATHSIG, SIGKILL); }

  void join(int rank) override {
    tell({Notice::joined, rank});
    leads_ = rank == 0;
    if (!leads_) dup2(Descriptor(::open("/dev/null", O_WRONLY | O_CLOEXEC)).get(), STDOUT_FILENO);
    if (library_listens()) send_events_to(stderr);
  }

  void tell(Notice notice) const override {
    // The leader's word is enough, and mpirun could put another's into the middle of the leader's result.
    if (leads_ || notice.kind != Notice::finished) std::fputs(notice.line().c_str(), stderr);
  }

  void abort(int status) const override {
    tell({Notice::aborted, status});
    // If this process lives on, its host is cut off. Open MPI's daemon would wait there for as long as TCP does, a
    // quarter of an hour, and it belongs to this job alone.
    std::this_thread::sleep_for(std::chrono::seconds(1));
    if (getppid() == daemon_) kill(daemon_, SIGTERM);
  }

 private:
  pid_t daemon_ = getppid();
  bool leads_ = false;
};

}  // namespace

std::string Notice::line() const { return fmt::format("{}{} {}\n", kNoticeMark, static_cast<int>(kind), value); }

std::optional<Notice> Notice::parse(std::string_view line) {
  const size_t mark = line.find(kNoticeMark);
  if (mark == std::string_view::npos) return std::nullopt;
  line = line.substr(0, line.find('\n')).substr(mark + kNoticeMark.size());
  const size_t space = line.find(' ');
  const std::optional<int64_t> kind = parse_integer(line.substr(0, space));
  const std::optional<int64_t> value = parse_integer(line.substr(space + 1));
  if (!kind || !value || *kind < joined || *kind > aborted) return std::nullopt;
  return Notice{static_cast<Kind>(*kind), static_cast<int>(*value)};
}

bool SupervisorChannel::expected() {
  return std::getenv(kJobFolderVariable) != nullptr || std::getenv(kRelayVariable) != nullptr;
}

std::unique_ptr<SupervisorChannel> SupervisorChannel::open() {
  if (const char* folder = std::getenv(kJobFolderVariable)) return std::make_unique<SocketChannel>(folder);
  return std::make_unique<RelayedChannel>();
}

Descriptor WorkerChannel::listen(const fs::path& folder) {
  Descriptor listener = new_socket();
  if (!attach(bind, listener, folder) || ::listen(listener.get(), SOMAXCONN) != 0) {
    const int reason = errno;
    fail("{}: can't make a socket there for the workers: {}", folder.string(), std::strerror(reason));
  }
  return listener;
}

WorkerChannel::WorkerChannel(const Descriptor& listener)
    : socket_(accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC)) {
  ucred peer{};
  socklen_t length = sizeof peer;
  if (socket_.get() < 0 || getsockopt(socket_.get(), SOL_SOCKET, SO_PEERCRED, &peer, &length) != 0) {
    fail("can't answer a worker: {}", std::strerror(errno));
  }
  process_ = peer.pid;
}

std::optional<Notice> WorkerChannel::hear() const {
  Notice notice{};
  if (TEMP_FAILURE_RETRY(recv(socket_.get(), &notice, sizeof notice, 0)) != sizeof notice) return std::nullopt;
  return notice;
}

void WorkerChannel::give_streams() const {
  const int events = fileno(event_stream() == nullptr ? stderr : event_stream());
  const Handover streams{STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO, events};
  Envelope envelope;
  cmsghdr* header = CMSG_FIRSTHDR(&envelope.message);
  header->cmsg_len = CMSG_LEN(sizeof streams);
  header->cmsg_level = SOL_SOCKET;
  header->cmsg_type = SCM_RIGHTS;
  std::memcpy(CMSG_DATA(header), streams.data(), sizeof streams);
  // A worker that has gone is noticed by its channel closing.
  if (sendmsg(socket_.get(), &envelope.message, MSG_NOSIGNAL) < 0 && errno != EPIPE && errno != ECONNRESET) {
    fail("can't hand the standard streams to a worker: {}", std::strerror(errno));
  }
}

}  // namespace lockstep
