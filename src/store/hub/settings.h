#pragma once

#include <chrono>
#include <filesystem>
#include <string>

namespace lockstep {

/// How to reach the Hugging Face hub, and where its files are kept.
struct HubSettings {
  /// Reads the variables that huggingface_hub reads. Throws an InputError that names one with a bad value.
  static HubSettings from_environment();

  std::string endpoint;  ///< With no slash at the end.
  std::string token;     ///< Empty for none.
  std::filesystem::path cache;
  bool offline = false;
  std::chrono::seconds lookup_timeout{10};     ///< For an answer about a file.
  std::chrono::seconds download_timeout{10};   ///< For a download that stands still.
  std::chrono::milliseconds retry_delay{500};  ///< Doubles with each failure in a row.
  std::string certificate_file;                ///< Empty for libcurl's own.
  std::string certificate_folder;
  std::string plain_proxy;  ///< For http:// addresses. libcurl reads every proxy variable itself, except HTTP_PROXY.
};

}  // namespace lockstep
