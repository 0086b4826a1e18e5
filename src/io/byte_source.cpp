#include "io/byte_source.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include <cerrno>
#include <cstring>

#include "base/error.h"

namespace lockstep {
namespace {

constexpr size_t kChunk = size_t{256} << 10;
constexpr std::string_view kGzipSignature = "\x1f\x8b";

bool readable(const Descriptor& file, int milliseconds) {
  pollfd request{.fd = file.get(), .events = POLLIN};
  return ::poll(&request, 1, milliseconds) > 0;
}

}  // namespace

class ByteSource::Inflater {
 public:
  Inflater() {
    if (inflateInit2(&stream_, MAX_WBITS + 16) != Z_OK) fail("zlib could not start");  // 16: expect gzip's header.
  }
  Inflater(const Inflater&) = delete;
  Inflater& operator=(const Inflater&) = delete;
  ~Inflater() { inflateEnd(&stream_); }

  /// Moves what it can from the front of `input` to the end of `output`.
  void run(std::string& input, std::string& output, const std::string& name) {
    if (!in_member_) input.erase(0, input.find_first_not_of('\0'));  // Block devices pad a member with zeros.
    if (input.empty() && !in_member_) return;
    const size_t before = output.size();
    output.resize(before + kChunk);
    stream_.next_in = reinterpret_cast<Bytef*>(input.data());
    stream_.avail_in = input.size();
    stream_.next_out = reinterpret_cast<Bytef*>(output.data() + before);
    stream_.avail_out = kChunk;
    const int status = inflate(&stream_, Z_NO_FLUSH);
    if (status != Z_OK && status != Z_STREAM_END && status != Z_BUF_ERROR) {
      reject("{}: the gzip data is damaged ({})\nCopy or compress the file again.", name,
             stream_.msg != nullptr ? stream_.msg : zError(status));
    }
    input.erase(0, input.size() - stream_.avail_in);
    output.resize(output.size() - stream_.avail_out);
    in_member_ = status != Z_STREAM_END;
    holds_output_ = in_member_ && stream_.avail_out == 0;
    if (!in_member_) inflateReset(&stream_);
  }

  bool in_member() const { return in_member_; }
  bool holds_output() const { return holds_output_; }

 private:
  z_stream stream_{};
  bool in_member_ = false;
  bool holds_output_ = false;
};

ByteSource::ByteSource(const std::filesystem::path& path)
    : name_(path == "-" ? "standard input" : path.string()),
      file_(path == "-" ? Descriptor(::fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)) : open_to_read(path)) {
  struct stat status{};
  if (::fstat(file_.get(), &status) == 0 && S_ISREG(status.st_mode)) {
    size_ = status.st_size;
    repeatable_ = path != "-";
  }
  if (read_stored(stored_) && stored_ == kGzipSignature.substr(0, 1)) read_stored(stored_);
  if (stored_.starts_with(kGzipSignature)) inflater_ = std::make_unique<Inflater>();
}

ByteSource::~ByteSource() = default;

bool ByteSource::read(std::string& bytes) {
  if (!inflater_) {
    if (stored_.empty()) return read_stored(bytes);
    bytes += std::exchange(stored_, {});
    return true;
  }
  for (const size_t before = bytes.size(); bytes.size() == before;) {
    if (stored_.empty() && !inflater_->holds_output() && !read_stored(stored_)) {
      if (inflater_->in_member()) reject("{}: the gzip data is cut short\nCopy or download the file again.", name_);
      return false;
    }
    inflater_->run(stored_, bytes, name_);
  }
  return true;
}

bool ByteSource::ready(std::chrono::milliseconds patience) const {
  return ended_ || !stored_.empty() || (inflater_ && inflater_->holds_output()) ||
         readable(file_, static_cast<int>(patience.count()));
}

bool ByteSource::read_stored(std::string& bytes) {
  if (ended_) return false;  // A terminal would wait for more after Ctrl-D.
  const size_t before = bytes.size();
  bytes.resize(before + kChunk);
  ssize_t count = 0;
  while ((count = ::read(file_.get(), bytes.data() + before, kChunk)) < 0) {
    if (errno != EINTR && errno != EAGAIN) reject("{}: can't be read: {}", name_, std::strerror(errno));
    readable(file_, -1);
  }
  bytes.resize(before + count);
  position_ += count;
  ended_ = count == 0;
  return !ended_;
}

}  // namespace lockstep
