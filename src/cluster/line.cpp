#include "cluster/line.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <thread>

#include "base/error.h"
#include "cluster/exit_status.h"

namespace lockstep {

namespace fs = std::filesystem;

namespace {

using Streams = std::array<int, 3>;

/// A message of one byte, with room for three descriptors beside it.
struct Envelope {
  char byte = 0;
  iovec body{&byte, 1};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(Streams))> control{};
  msghdr message{.msg_iov = &body, .msg_iovlen = 1, .msg_control = control.data(), .msg_controllen = control.size()};
};

Descriptor new_socket() { return Descriptor(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0)); }

/// Calls `bind` or `connect` with the address of the socket in `folder`.
template <typename Call>
bool attach(Call call, const Descriptor& socket, const fs::path& folder) {
  // An address holds only 107 bytes, so it names the folder through a descriptor.
  const Descriptor handle(open(folder.c_str(), O_PATH | O_CLOEXEC));
  sockaddr_un address{.sun_family = AF_UNIX};
  fmt::format("/proc/self/fd/{}/line", handle.get()).copy(address.sun_path, sizeof address.sun_path - 1);
  return call(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0;
}

[[noreturn]] void end_as_orphan(const fs::path& folder) {
  std::error_code ignored;
  fs::remove_all(folder, ignored);
  std::_Exit(kFailureStatus);
}

/// The thread holds the line open until the process ends, so the supervisor hears of that and of nothing earlier.
void end_with_supervisor(const Descriptor& socket, const fs::path& folder) {
  std::thread([line = Descriptor(fcntl(socket.get(), F_DUPFD_CLOEXEC, 0)), folder] {
    for (pollfd hang_up{.fd = line.get(), .events = POLLRDHUP}; poll(&hang_up, 1, -1) <= 0;) continue;
    end_as_orphan(folder);
  }).detach();
  prctl(PR_SET_PDEATHSIG, SIGCONT);  // A job that was suspended must wake to notice.
}

}  // namespace

bool SupervisorLine::expected() { return std::getenv(kJobFolderVariable) != nullptr; }

SupervisorLine::SupervisorLine() : folder_(std::getenv(kJobFolderVariable)), socket_(new_socket()) {
  if (!attach(connect, socket_, folder_)) {
    const int reason = errno;
    fail("can't reach the supervisor that {} names, in {}: {}", kJobFolderVariable, folder_.string(),
         std::strerror(reason));
  }
  end_with_supervisor(socket_, folder_);
}

void SupervisorLine::take_streams(int rank) {
  tell({Notice::joined, rank});
  Envelope envelope;
  const ssize_t received = TEMP_FAILURE_RETRY(recvmsg(socket_.get(), &envelope.message, MSG_CMSG_CLOEXEC));
  const cmsghdr* header = received > 0 ? CMSG_FIRSTHDR(&envelope.message) : nullptr;
  if (header == nullptr || header->cmsg_len != CMSG_LEN(sizeof(Streams))) fail("the supervisor did not answer");
  Streams streams{};
  std::memcpy(streams.data(), CMSG_DATA(header), sizeof streams);
  for (const int number : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    const Descriptor stream(streams[number]);
    if (rank == 0 || number == STDERR_FILENO) dup2(stream.get(), number);
  }
}

void SupervisorLine::tell(Notice notice) const { send(socket_.get(), &notice, sizeof notice, MSG_NOSIGNAL); }

Descriptor WorkerLine::listen(const fs::path& folder) {
  Descriptor listener = new_socket();
  if (!attach(bind, listener, folder) || ::listen(listener.get(), SOMAXCONN) != 0) {
    const int reason = errno;
    fail("{}: can't make a socket there for the workers: {}", folder.string(), std::strerror(reason));
  }
  return listener;
}

WorkerLine::WorkerLine(const Descriptor& listener) : socket_(accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC)) {
  ucred peer{};
  socklen_t length = sizeof peer;
  if (socket_.get() < 0 || getsockopt(socket_.get(), SOL_SOCKET, SO_PEERCRED, &peer, &length) != 0) {
    fail("can't answer a worker: {}", std::strerror(errno));
  }
  process_ = peer.pid;
}

std::optional<Notice> WorkerLine::hear() const {
  Notice notice{};
  if (TEMP_FAILURE_RETRY(recv(socket_.get(), &notice, sizeof notice, 0)) != sizeof notice) return std::nullopt;
  return notice;
}

void WorkerLine::give_streams() const {
  constexpr Streams kStreams{STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO};
  Envelope envelope;
  cmsghdr* header = CMSG_FIRSTHDR(&envelope.message);
  header->cmsg_len = CMSG_LEN(sizeof kStreams);
  header->cmsg_level = SOL_SOCKET;
  header->cmsg_type = SCM_RIGHTS;
  std::memcpy(CMSG_DATA(header), kStreams.data(), sizeof kStreams);
  // A worker that has gone is noticed by its line closing.
  if (sendmsg(socket_.get(), &envelope.message, MSG_NOSIGNAL) < 0 && errno != EPIPE && errno != ECONNRESET) {
    fail("can't hand the standard streams to a worker: {}", std::strerror(errno));
  }
}

}  // namespace lockstep
