#include "store/hub/download.h"

#include <fcntl.h>
#include <openssl/evp.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <initializer_list>
#include <thread>

#include "base/error.h"
#include "io/files.h"
#include "store/hub/refusal.h"

namespace lockstep {

namespace fs = std::filesystem;

namespace {

constexpr int kMostFailuresInARow = 5;
constexpr int64_t kSizeWorthANote = 10'000'000;

int64_t size_or_zero(const fs::path& path) {
  std::error_code problem;
  const auto size = fs::file_size(path, problem);
  return problem ? 0 : static_cast<int64_t>(size);
}

std::string hex_hash(const EVP_MD* kind, std::initializer_list<std::string_view> parts) {
  const std::unique_ptr<EVP_MD_CTX, void (*)(EVP_MD_CTX*)> context(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  std::array<unsigned char, EVP_MAX_MD_SIZE> hash{};
  unsigned size = 0;
  if (EVP_DigestInit_ex(context.get(), kind, nullptr) != 1) fail("OpenSSL can't compute {}", EVP_MD_get0_name(kind));
  for (const std::string_view part : parts) EVP_DigestUpdate(context.get(), part.data(), part.size());
  EVP_DigestFinal_ex(context.get(), hash.data(), &size);
  std::string hex;
  for (unsigned i = 0; i < size; ++i) hex += fmt::format("{:02x}", hash[i]);
  return hex;
}

bool is_intact(const fs::path& path, const RemoteFile& file) {
  const MappedFile mapped(path);
  const std::string_view bytes = mapped.bytes();
  if (file.size && *file.size != std::ssize(bytes)) return false;
  if (is_hex(file.etag, 64)) return hex_hash(EVP_sha256(), {bytes}) == file.etag;
  if (!is_hex(file.etag, 40)) return true;
  // The hub gives Git's hash of a small file; some mirrors give its plain SHA-1.
  const std::string git_header = fmt::format("blob {}", bytes.size()) + '\0';
  return hex_hash(EVP_sha1(), {git_header, bytes}) == file.etag || hex_hash(EVP_sha1(), {bytes}) == file.etag;
}

FileLock wait_for_lock(const fs::path& lock_file, const RemoteFile& file, const fs::path& partial, const Log& log) {
  Progress progress(log, "downloading " + file.name, "B", file.size.value_or(0), size_or_zero(partial));
  while (true) {
    if (auto lock = FileLock::try_acquire(lock_file)) return std::move(*lock);
    if (const int64_t size = size_or_zero(partial); size > 0) progress.update(size);
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
}

/// Completes `partial`. Bytes are written at their position, never appended, so that two processes do each other no
/// harm on a file system that has no locks.
void transfer(HttpClient& http, const RemoteFile& file, const fs::path& partial, const Log& log) {
  const Descriptor out(open(partial.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0666));
  if (out.get() < 0) fail("{}: can't write it: {}", partial.string(), std::strerror(errno));
  int64_t done = file.size ? size_or_zero(partial) : 0;
  Progress progress(log, "downloading " + file.name, "B", file.size.value_or(0), done);
  const HttpClient::Sink sink = [&](int64_t offset, std::string_view bytes) {
    lseek(out.get(), offset, SEEK_SET);
    write_all(out, bytes, partial);
    done = std::max(done, offset + std::ssize(bytes));
    progress.update(done);
  };

  for (int failures = 0; !file.size || done < *file.size;) {
    const int64_t before = done;
    const HttpReply reply = http.get(file.url, done, sink);
    if (reply.succeeded() && done >= file.size.value_or(0)) break;
    reject_if_denied(reply, file.model, http.settings());
    const std::string problem = reply.succeeded() ? "the answer ended early" : describe_failure(reply);
    failures = done > before ? 1 : failures + 1;
    if (failures == kMostFailuresInARow || !(reply.succeeded() || reply.worth_retrying())) {
      fail("can't reach {}: {}\nRun the command again; the download goes on from where it stopped.", file.url, problem);
    }
    log.note("downloading {}: {}; trying again", file.name, problem);
    http.back_off(reply, failures);
  }
  if (fsync(out.get()) != 0) fail("{}: can't write it: {}", partial.string(), std::strerror(errno));
}

void fetch_blob(HttpClient& http, const RemoteFile& file, const fs::path& partial, const fs::path& blob,
                const Log& log) {
  if (file.size >= kSizeWorthANote) log.note("downloading {} ({} MB)", file.name, (*file.size + 500'000) / 1'000'000);
  // The fault may lie in what an earlier run left, so a bad file gets one more try from the start.
  for (int attempt = 0; attempt < 2; ++attempt) {
    transfer(http, file, partial, log);
    try {
      if (is_intact(partial, file)) return rename_durably(partial, blob);
    } catch (const Error&) {
      if (fs::exists(blob)) return;  // Another process finished first, on a file system that has no locks.
      throw;
    }
    fs::remove(partial);
  }
  fail("{}: the download does not match its checksum, twice over\nA proxy or a mirror may be altering it.", file.url);
}

}  // namespace

fs::path download(HttpClient& http, const RemoteFile& file, const RepoCache& cache, const Log& log) {
  cache.make_writable();
  const fs::path blob = cache.blob(file.etag);
  const fs::path partial = blob.string() + ".incomplete";
  const FileLock lock = wait_for_lock(cache.lock_file(file.etag), file, partial, log);
  if (!fs::exists(blob)) fetch_blob(http, file, partial, blob, log);
  return cache.link(file.commit, file.name, file.etag);
}

}  // namespace lockstep
