#pragma once

#include <arpa/inet.h>
#include <fmt/format.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <functional>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "base/error.h"
#include "io/files.h"

namespace lockstep::test {

struct Request {
  std::string method;
  std::string target;
  std::string text;

  std::string header(const std::string& name) const {
    const size_t at = text.find("\r\n" + name + ": ");
    if (at == std::string::npos) return "";
    const size_t start = at + name.size() + 4;
    return text.substr(start, text.find('\r', start) - start);
  }

  /// The bytes of an answer. Each of `headers` ends in CRLF.
  std::string answer(int status, const std::string& headers = "", const std::string& body = "") const {
    return fmt::format("HTTP/1.1 {} X\r\nConnection: close\r\nContent-Length: {}\r\n{}\r\n{}", status, body.size(),
                       headers, method == "HEAD" ? "" : body);
  }
};

/// An HTTP server on a free loopback port. It sends whatever bytes its handler returns, and hangs up.
class MockServer {
 public:
  using Handler = std::function<std::string(const Request&)>;

  explicit MockServer(Handler handler)
      : handler_(std::move(handler)), socket_(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
    sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    auto* generic = reinterpret_cast<sockaddr*>(&address);
    socklen_t size = sizeof address;
    if (bind(socket_.get(), generic, size) != 0 || listen(socket_.get(), 16) != 0) fail("can't listen on loopback");
    getsockname(socket_.get(), generic, &size);
    url_ = fmt::format("http://127.0.0.1:{}", ntohs(address.sin_port));
    thread_ = std::jthread([this] { serve(); });
  }
  ~MockServer() { shutdown(socket_.get(), SHUT_RDWR); }

  const std::string& url() const { return url_; }
  /// Those since the last call.
  std::vector<Request> take_requests() {
    const std::scoped_lock lock(mutex_);
    return std::exchange(requests_, {});
  }

 private:
  void serve() {
    for (Descriptor client; (client = Descriptor(accept(socket_.get(), nullptr, nullptr))).get() >= 0;) {
      Request request;
      std::array<char, 4096> block{};
      for (ssize_t count = 0;
           !request.text.ends_with("\r\n\r\n") && (count = read(client.get(), block.data(), block.size())) > 0;) {
        request.text.append(block.data(), count);
      }
      const size_t space = request.text.find(' ');
      request.method = request.text.substr(0, space);
      request.target = request.text.substr(space + 1, request.text.find(' ', space + 1) - space - 1);
      const std::scoped_lock lock(mutex_);
      requests_.push_back(request);
      const std::string answer = handler_(request);
      send(client.get(), answer.data(), answer.size(), MSG_NOSIGNAL);
      shutdown(client.get(), SHUT_RDWR);
    }
  }

  Handler handler_;
  Descriptor socket_;
  std::string url_;
  std::mutex mutex_;
  std::vector<Request> requests_;
  std::jthread thread_;
};

}  // namespace lockstep::test
