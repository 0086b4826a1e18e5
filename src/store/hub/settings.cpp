#include "store/hub/settings.h"

#include <pwd.h>
#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <cmath>
#include <cstdlib>
#include <initializer_list>

#include "base/error.h"
#include "io/files.h"

namespace lockstep {

namespace fs = std::filesystem;

namespace {

/// The first of these variables that is set and not empty.
std::string variable(std::initializer_list<const char*> names, std::string fallback = "") {
  for (const char* name : names) {
    const char* value = std::getenv(name);
    if (value != nullptr && *value != '\0') return value;
  }
  return fallback;
}

bool is_on(const char* name) {
  std::string value = variable({name});
  for (char& letter : value) letter = static_cast<char>(std::toupper(static_cast<unsigned char>(letter)));
  return value == "1" || value == "ON" || value == "YES" || value == "TRUE";
}

fs::path path_variable(std::initializer_list<const char*> names, const fs::path& fallback) {
  std::string path = variable(names, fallback);
  if (path != "~" && !path.starts_with("~/")) return path;
  const passwd* user = getpwuid(getuid());
  return variable({"HOME"}, user != nullptr ? user->pw_dir : ".") + path.substr(1);
}

std::chrono::seconds timeout(const char* name, std::chrono::seconds fallback) {
  constexpr double kOneDay = 86'400;  // People write huge numbers for "never", which libcurl refuses.
  const std::string text = variable({name});
  if (text.empty()) return fallback;
  char* end = nullptr;
  const double seconds = std::strtod(text.c_str(), &end);
  if (*end != '\0' || !(seconds > 0)) reject("{}: found {}, expected a positive number of seconds", name, quote(text));
  return std::chrono::seconds(static_cast<int64_t>(std::ceil(std::min(seconds, kOneDay))));
}

std::string endpoint_address() {
  std::string address = variable({"HF_ENDPOINT"}, "https://huggingface.co");
  if (!address.starts_with("https://") && !address.starts_with("http://")) {
    reject("HF_ENDPOINT: found {}, expected an address that starts with https:// or http://", quote(address));
  }
  while (address.ends_with('/')) address.pop_back();
  return address;
}

std::string access_token(const fs::path& home) {
  if (is_on("HF_HUB_DISABLE_IMPLICIT_TOKEN")) return "";
  std::string token = variable({"HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"});
  const fs::path file = path_variable({"HF_TOKEN_PATH"}, home / "token");
  if (token.empty() && access(file.c_str(), R_OK) == 0) token = read_file(file);
  std::erase_if(token, [](unsigned char letter) { return letter <= ' '; });
  return token;
}

/// An organisation's own authority is installed in the distribution's bundle, which conda's libcurl does not read.
std::string distribution_certificates() {
  for (const char* bundle : {"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt",
                             "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"}) {
    if (access(bundle, R_OK) == 0) return bundle;
  }
  return "";
}

}  // namespace

HubSettings HubSettings::from_environment() {
  const fs::path home = path_variable({"HF_HOME"}, path_variable({"XDG_CACHE_HOME"}, "~/.cache") / "huggingface");
  HubSettings settings;
  settings.endpoint = endpoint_address();
  settings.token = access_token(home);
  settings.cache = path_variable({"HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE"}, home / "hub");
  settings.offline = is_on("HF_HUB_OFFLINE") || is_on("TRANSFORMERS_OFFLINE");
  settings.lookup_timeout = timeout("HF_HUB_ETAG_TIMEOUT", settings.lookup_timeout);
  settings.download_timeout = timeout("HF_HUB_DOWNLOAD_TIMEOUT", settings.download_timeout);
  settings.certificate_file =
      variable({"SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"}, distribution_certificates());
  settings.certificate_folder = variable({"SSL_CERT_DIR"});
  if (variable({"http_proxy"}).empty()) settings.plain_proxy = variable({"HTTP_PROXY"});
  return settings;
}

}  // namespace lockstep
